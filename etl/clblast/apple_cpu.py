"""The fixed parameters that CLBlast uses with Apple's CPU driver (src/database/apple_cpu_fallback.hpp, from 1.4.0).

That driver allows only one-dimensional work-groups, which almost no entry of the tables has.
"""

_DIRECT_GEMM = "KWID=1 MDIMAD=1 MDIMCD=1 NDIMBD=1 NDIMCD=1 PADA=0 PADB=0 VWMD=1 VWND=1 WGD=1"

# Each kernel's parameters, in every precision. GemmRoutine has none, so it is looked up in its table as usual.
APPLE_CPU_PARAMETERS = {
    "Copy": "COPY_DIMX=1 COPY_DIMY=1 COPY_VW=1 COPY_WPT=1",
    "Invert": "INTERNAL_BLOCK_SIZE=1",
    "Pad": "PAD_DIMX=1 PAD_DIMY=1 PAD_WPTX=1 PAD_WPTY=1",
    "Padtranspose": "PADTRA_PAD=0 PADTRA_TILE=1 PADTRA_WPT=1",
    "Transpose": "TRA_DIM=1 TRA_PAD=0 TRA_SHUFFLE=0 TRA_WPT=1",
    "TrsvRoutine": "TRSV_BLOCK_SIZE=1",
    "Xaxpy": "VW=8 WGS=1 WPT=4",
    "Xconvgemm": _DIRECT_GEMM,
    "Xdot": "WGS1=1 WGS2=1",
    "Xgemm": (
        "GEMMK=0 KREG=1 KWG=1 KWI=1 MDIMA=1 MDIMC=1 MWG=1 NDIMB=1 NDIMC=1 NWG=1 SA=1 SB=1 STRM=0 STRN=0 VWM=1 VWN=1"
    ),
    "XgemmDirect": _DIRECT_GEMM,
    "Xgemv": "UNROLL1=1 WGS1=1 WPT1=4",
    "XgemvFast": "VW2=1 WGS2=1 WPT2=1",
    "XgemvFastRot": "VW3=1 WGS3=1 WPT3=1",
    "Xger": "WGS1=64 WGS2=1 WPT=2",
}
