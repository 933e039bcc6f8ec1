from importlib import import_module

import pytest

from fastmegp._runtime.threads import thread_count


@pytest.fixture(params=["omp", "workqueue"])
def layer(request):
    """The environment that selects one of Numba's threading layers."""
    if thread_count(-1) < 2:
        pytest.skip("needs two cores")
    try:
        import_module("numba.np.ufunc.omppool" if request.param == "omp" else "numba.np.ufunc.workqueue")
    except ImportError:
        pytest.skip(f"no {request.param} layer here")
    return {"NUMBA_THREADING_LAYER": request.param}
