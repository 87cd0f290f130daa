import pytest


@pytest.fixture(autouse=True, scope="session")
def extensions_are_built_in_a_scratch_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path_factory.mktemp("extensions")))
        yield
