"""The formats in which programs describe an OpenCL device. `etl.readers.device_reports` reads them all."""
