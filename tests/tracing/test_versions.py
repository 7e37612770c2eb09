"""Programs whose bytecode differs between versions of Python."""

import autograd_lite as ag


def test_a_label_that_is_printed_and_used_is_guarded():  # Python 3.13+
    def f(x):
        key = f"{x:.1f}"
        print(key, end="\r")
        return key, x

    fast = ag.compile(f)
    assert [fast(x) for x in (1.0, 2.0)] == [f(x) for x in (1.0, 2.0)]


def test_is_true_is_noticed():  # Python 3.15
    assert ag.compile(lambda x: 2 * x if (x > 0) is True else x)(1.0) == 2.0


def test_getattr_with_none_sees_the_attribute_appear():  # Python 3.15
    class Settings:
        pass

    settings = Settings()
    fast = ag.compile(lambda x: x * (getattr(settings, "gain", None) or 1.0))
    fast(1.0)
    settings.gain = 5.0
    assert fast(1.0) == 5.0
