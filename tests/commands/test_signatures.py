import inspect

import pytest

import covey

JOBS = [name for name in covey.__all__ if name.startswith(("run_", "open_")) or name == "read"]


@pytest.mark.parametrize("name", JOBS)
def test_a_job_shows_its_arguments_and_is_named_for_a_wrong_one(name):
    job = getattr(covey, name)
    parameters = inspect.signature(job).parameters.values()
    assert all(p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in parameters)
    needed = [None for p in parameters if p.default is p.empty]
    with pytest.raises(TypeError, match=rf"{name}\(\) got an unexpected keyword argument 'colums'"):
        job(*needed, colums="a")


def test_the_library_names_its_own_arguments_and_not_flags(write):
    with pytest.raises(covey.InputError, match='exclude="b"') as raised:
        covey.read(write("a,b\n1,2\n2,3\n4,oops\n5,5\n6,1\n"))
    assert "--" not in str(raised.value)
