import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from loopback import serve

from sfxeval.downloads import Download
from sfxeval.errors import InputError

BODY = random.Random(0).randbytes(300_000)


@pytest.fixture
def site(monkeypatch, tmp_path):
    with serve(monkeypatch, tmp_path / "cache") as site:
        site.body = BODY
        yield site


def cut_off(site):
    download = Download(url=site.url, file="weights.pt")
    site.cut_at = 1 << 17
    with pytest.raises(InputError, match="kept for the next try"):
        download.fetch()
    with pytest.raises(InputError, match="has not been downloaded"):
        download.locate()
    return download


def test_a_file_is_fetched_once_however_many_ask(site):
    download = Download(url=site.url, file="models/weights.pt", sha256=hashlib.sha256(BODY).hexdigest())
    with ThreadPoolExecutor(3) as pool:
        paths = set(pool.map(lambda _: download.fetch(), range(3)))
    assert paths == {download.locate()}
    assert download.fetch().read_bytes() == BODY
    assert site.ranges_asked == [None]


@pytest.mark.parametrize("etag", ['"first"', None])
def test_a_cut_download_goes_on_where_it_stopped(site, etag):
    site.etag = etag
    path = cut_off(site).fetch()
    assert path.read_bytes() == BODY
    assert site.ranges_asked == [None, "bytes=131072-"]
    assert not list(path.parent.glob("*.partial*"))


def test_a_server_without_ranges_starts_again(site):
    site.honours_range = False
    assert cut_off(site).fetch().read_bytes() == BODY


@pytest.mark.parametrize("honours_if_range", [True, False])
@pytest.mark.parametrize("new_body", [BODY[::-1], b"shorter than what has arrived"], ids=["as long", "shorter"])
def test_a_changed_file_is_never_joined_to_the_old_one(site, honours_if_range, new_body):
    download = cut_off(site)
    site.body, site.etag, site.honours_if_range = new_body, '"second"', honours_if_range
    assert download.fetch().read_bytes() == new_body


def test_a_wrong_hash_is_refused_and_the_next_try_starts_clean(site):
    download = Download(url=site.url, file="weights.pt", sha256=hashlib.sha256(b"right").hexdigest())
    with pytest.raises(InputError, match=f"SHA-256 is {hashlib.sha256(BODY).hexdigest()}"):
        download.fetch()
    site.body = b"right"
    assert download.fetch().read_bytes() == b"right"
    assert site.ranges_asked == [None, None]


def test_a_server_error_is_named_and_costs_nothing_that_has_arrived(site):
    download = cut_off(site)
    site.error = 503
    with pytest.raises(InputError, match="503"):
        download.fetch()
    site.error = None
    assert download.fetch().read_bytes() == BODY
    assert site.ranges_asked[-1] == "bytes=131072-"


def test_a_cache_that_cannot_be_written_is_a_message(site, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    with pytest.raises(InputError, match="SFXEVAL_CACHE"):
        Download(url=site.url, file="weights.pt").fetch()


def test_any_error_of_the_hub_client_is_a_message():
    with pytest.raises(InputError, match="cannot download no such/name"):
        Download(repo="no such/name").fetch()  # refused for its form, before any request
