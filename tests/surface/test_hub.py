"""Downloads, from files and from a server that the test runs on loopback."""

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
    monkeypatch.setattr(hub, "_chosen_directory", None)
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
