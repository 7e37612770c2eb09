"""Each public function of NumPy is supported, needs no derivative, or refuses in its own name."""

import inspect

import numpy as np
import pytest

import autograd_lite as ag
import autograd_lite.numpy as anp
from autograd_lite.core.support.registry import load_all

# They take sizes, names, files, dates or bits, and never numbers that could vary smoothly.
NO_DERIVATIVE = """bartlett base_repr binary_repr blackman broadcast_shapes busday_count
busday_offset datetime_as_string datetime_data diag_indices from_dlpack frombuffer fromfile
frompyfunc fromregex fromstring genfromtxt get_include get_printoptions getbufsize geterr geterrcall
hamming hanning indices info is_busday isdtype isnat issubdtype load loadtxt mask_indices
mintypecode nested_iters packbits printoptions promote_types set_printoptions setbufsize
seterr seterrcall show_config show_runtime tril_indices triu_indices typename unpackbits"""
REFUSED = """array2string array_repr array_str asmatrix bmat format_float_positional
format_float_scientific in1d intersect1d kaiser may_share_memory min_scalar_type require
minmax save savetxt savez savez_compressed setdiff1d setxor1d shares_memory top_k"""
ONLY_IN_THE_MODULE = {"fromfunction", "fromiter", "row_stack", "trapz"}


def functions():
    for theirs, ours in ((np, anp), (np.linalg, anp.linalg), (np.fft, anp.fft)):
        for name in (x for x in theirs.__all__ if x[0] != "_"):
            x = getattr(theirs, name)
            if inspect.isroutine(x) or isinstance(x, (np.ufunc, type(np.sum))):
                yield name, x, getattr(ours, name)


def test_every_function_is_accounted_for():
    known = {*NO_DERIVATIVE.split(), *REFUSED.split(), *ONLY_IN_THE_MODULE}
    supported = load_all()
    assert [name for name, x, _ in functions() if (x in supported) == (name in known)] == []


def test_the_others_refuse_a_node_in_their_own_name():
    for name, _, function in functions():
        if name in REFUSED.split():
            with pytest.raises(TypeError, match=f"np.{name} is not supported on nodes"):
                function(ag.Tensor([1.0, 2.0]))
