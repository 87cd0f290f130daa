"""Downloads, from files and from a server that the test runs on loopback."""

import functools
import hashlib
import http.server
import pickle
import threading
import zipfile
from fractions import Fraction

import pytest

import rushlight as torch
from rushlight import hub


@pytest.fixture
def published(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(hub._downloads, "_chosen_directory", None)
    path = tmp_path / "model.pth"
    torch.save({"weight": torch.arange(3)}, path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return path.rename(tmp_path / f"model-{digest[:8]}.pth")


def test_a_checkpoint_is_downloaded_once(published, tmp_path, capsys):
    url = published.as_uri()
    assert hub.load_state_dict_from_url(url, check_hash=True)["weight"].tolist() == [0, 1, 2]
    assert "MB" in capsys.readouterr().err
    assert (tmp_path / "home/hub/checkpoints" / published.name).exists()
    published.unlink()
    assert torch.utils.model_zoo.load_url(url, map_location="meta")["weight"].is_meta


def test_the_directory_and_name_can_be_chosen(published, tmp_path, capsys):
    hub.set_dir(tmp_path / "other")
    hub.load_state_dict_from_url(published.as_uri(), file_name="mine.pt", progress=False)
    assert (tmp_path / "other/checkpoints/mine.pt").exists()
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("name", "error"), [("m-00ff.pt", RuntimeError), ("m.pt", ValueError)])
def test_a_hash_that_is_wrong_or_absent_leaves_no_file(published, tmp_path, name, error):
    with pytest.raises(error, match="hash"):
        hub.load_state_dict_from_url(
            published.as_uri(), tmp_path / "cache", check_hash=True, file_name=name
        )
    assert not list(tmp_path.glob("cache/*"))


def test_a_download_that_is_cut_short_leaves_no_file(tmp_path, monkeypatch):
    class CutShort(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nabc")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), CutShort) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(OSError, match="3 of 9"):
            hub.download_url_to_file(f"http://127.0.0.1:{server.server_port}/m", tmp_path / "m")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_download_may_name_other_classes_only_if_the_caller_allows(tmp_path, is_zipped):
    path = tmp_path / "third.pt"
    torch.save(Fraction(1, 3), path, _use_new_zipfile_serialization=not is_zipped)
    if is_zipped:
        with zipfile.ZipFile(tmp_path / "third.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(path, "../elsewhere.pt")
        path = tmp_path / "third.zip"
    cache = tmp_path / "cache"
    with pytest.raises(pickle.UnpicklingError, match="Fraction"):
        hub.load_state_dict_from_url(path.as_uri(), cache)
    assert hub.load_state_dict_from_url(path.as_uri(), cache, weights_only=False) == Fraction(1, 3)
    assert list(cache.iterdir()) == [cache / path.name]
    assert not (tmp_path / "elsewhere.pt").exists()


HUBCONF = '''
dependencies = ["math"]

def scaled(factor=1):
    """A multiple of the helper's number."""
    from hub_test_helper import NUMBER
    return factor * NUMBER
'''


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A server on loopback with owner/models at a branch and at a commit."""
    for ref in "refs/heads/main", "HEAD", "0a1b2c":
        path = tmp_path / f"site/owner/models/archive/{ref}.zip"
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("models-main/hubconf.py", HUBCONF)
            archive.writestr("models-main/hub_test_helper.py", "NUMBER = 7")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(hub._repositories, "_HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(hub._downloads, "_chosen_directory", str(tmp_path / "hub"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "hub"
        server.shutdown()


def test_a_repository_runs_only_once_it_is_trusted(repository):
    with pytest.raises(RuntimeError, match="Untrusted"):
        hub.load("owner/models", "scaled")
    assert list(repository.iterdir()) == []
    assert hub.load("owner/models", "scaled", factor=2, trust_repo=True) == 14
    assert hub.list("owner/models:main", force_reload=True) == ["scaled"]
    assert hub.help("owner/models", "scaled") == "A multiple of the helper's number."
    assert hub.load(repository / "owner_models_main", "scaled", source="local") == 7
    with pytest.raises(RuntimeError, match="Cannot find callable"):
        hub.load("owner/models", "other")


def test_a_commit_could_be_a_forks(repository):
    with pytest.raises(ValueError, match="skip_validation"):
        hub.load("owner/models:0a1b2c", "scaled", trust_repo=True)
    assert hub.load("owner/models:0a1b2c", "scaled", skip_validation=True) == 7


@pytest.mark.parametrize("name", ["models", "owner/..", "owner/models:../../x", "a/b/c"])
def test_a_repositorys_name_is_no_path(repository, name):
    with pytest.raises(ValueError, match="owner/name"):
        hub.load(name, "scaled", trust_repo=True)


def test_progress_is_counted(capsys):
    assert list(hub.tqdm("ab", total=2, unit="B")) == ["a", "b"]
    assert capsys.readouterr().err.endswith("100.0%\n")
