"""The first release's import path for `run_query`."""

from etl.isolation.sql_sandbox import run_query

__all__ = ["run_query"]
