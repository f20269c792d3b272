import gzip
import hashlib
import io
import socket
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from zoo.cache import cache_folder
from zoo.data.io import downloads
from zoo.data.io.downloads import Remote, fetch
from zoo.data.io.files import reading
from zoo.errors import ZooError

CONTENT = b"".join(b"%d 1\n" % number for number in range(50_000))
SHA256 = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, CONTENT)
    return buffer.getvalue()


def tarred():
    buffer, link, member = io.BytesIO(), tarfile.TarInfo("a/edges.txt"), tarfile.TarInfo("../../edges.txt")
    link.type, link.linkname, member.size = tarfile.SYMTYPE, "../../elsewhere", len(CONTENT)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(link)
        archive.addfile(member, io.BytesIO(CONTENT))
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.strip("/")
        self.server.asked.append(name)
        body = {"set.zip": zipped("../../escape", "../set/edges.txt"), "set.tar.gz": tarred()}.get(name, CONTENT)
        busy = name == "busy" and len(self.server.asked) < 3
        resumed = name == "flaky" and self.headers["If-Range"] == '"1"' and self.headers["Range"]
        body = body[int(resumed[6:-1]) :] if resumed else body
        self.send_response(404 if name == "gone" else 503 if busy or name == "down" else 206 if resumed else 200)
        self.send_header("Content-Type", "text/html" if name == "page" else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        cut = name in ("cut", "flaky") or (name == "no-ranges" and len(self.server.asked) == 1)
        self.wfile.write(body[:70_000] if cut else body[::-1] if name == "changed" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("ZOO_OFFLINE")
    monkeypatch.setattr(downloads, "RETRY", downloads.RETRY.new(backoff_factor=0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def files_under(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")


def test_a_file_is_downloaded_once_and_again_if_the_cache_is_damaged(server):
    source = [Remote("edges.txt", f"{server.url}/edges.txt", SHA256)]
    path = fetch("set", source)[0]
    assert fetch("set", source) == [cache_folder() / "set" / "edges.txt"]
    assert len(server.asked) == 1
    path.write_bytes(CONTENT[:9])
    assert fetch("set", source)[0].read_bytes() == CONTENT


def test_the_data_folder_comes_first_and_may_hold_gzipped_files(server, data):
    (data / "set").mkdir()
    (data / "set" / "edges.txt.gz").write_bytes(gzip.compress(b"local"))
    first, second = [Remote("other.txt", server.url)], [Remote("edges.txt", server.url, SHA256)]
    with reading(fetch("set", first, second)[0]) as file:
        assert file.read() == b"local"
    assert not server.asked


@pytest.mark.parametrize(
    ("name", "checksum", "cause"),
    [
        ("cut", None, "broke off"),
        ("changed", SHA256, "checksum"),
        ("page", None, "web page"),
        ("gone", None, "404"),
        ("down", None, "503"),
    ],
)
def test_a_bad_download_leaves_nothing_and_the_next_source_is_tried(server, name, checksum, cause):
    bad = [Remote("edges.txt", f"{server.url}/{name}", checksum)]
    with pytest.raises(ZooError, match=cause):
        fetch("set", bad)
    assert files_under(cache_folder()) == []
    assert fetch("set", bad, [Remote("edges.txt", f"{server.url}/good")])[0].read_bytes() == CONTENT


@pytest.mark.parametrize("archive", ["set.zip", "set.tar.gz"])
def test_an_archive_writes_only_the_file_asked_for(server, archive, tmp_path):
    path = fetch("set", [Remote("edges.txt", f"{server.url}/{archive}")])[0]
    assert path == cache_folder() / "set" / "edges.txt"
    assert path.read_bytes() == CONTENT
    assert files_under(tmp_path) == ["edges.txt", archive]


def test_half_an_archive_is_named_then_fetched_again_or_explained(server, monkeypatch, caplog):
    caplog.set_level("INFO")
    archive, source = cache_folder() / "set" / "set.zip", [Remote("edges.txt", f"{server.url}/set.zip")]
    archive.parent.mkdir(parents=True)
    archive.write_bytes(zipped("edges.txt")[:4000])
    with monkeypatch.context() as offline, pytest.raises(ZooError, match=r"set\.zip is cut off"):
        offline.setenv("ZOO_OFFLINE", "1")
        fetch("set", source)
    assert fetch("set", source)[0].read_bytes() == CONTENT
    assert str(archive) in caplog.text


def test_without_a_connection_the_message_says_what_to_put_where(server, data):
    with socket.socket() as closed, pytest.raises(ZooError) as caught:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        fetch("set", [Remote("a.txt", f"{url}/a.txt"), Remote("b.txt", f"{url}/b.zip")], instead="Try this.")
    for part in [
        f"{url[7:]}: [Errno 111] Connection refused",
        str(data / "set"),
        "a.txt  from",
        "b.zip  from",
        "Try this.",
    ]:
        assert part in str(caught.value)


def test_a_cached_archive_is_checked_before_it_is_unpacked():
    archive = cache_folder() / "set" / "set.zip"
    archive.parent.mkdir(parents=True)
    archive.write_bytes(zipped("edges.txt"))
    with pytest.raises(ZooError, match="sga_mnist_quick"):
        fetch("set", [Remote("edges.txt", "http://127.0.0.1/set.zip", SHA256)])


@pytest.mark.parametrize("name", ["busy", "flaky", "no-ranges"])
def test_a_busy_server_is_asked_again_and_a_cut_download_goes_on(server, name):
    (path,) = fetch("set", [Remote("edges.txt", f"{server.url}/{name}", SHA256)])
    assert path.read_bytes() == CONTENT


def test_a_failed_handshake_is_not_called_a_missing_connection(server):
    with pytest.raises(ZooError, match=r"127\.0\.0\.1:\d+: \[SSL"):
        fetch("set", [Remote("edges.txt", server.url.replace("http", "https"))])
