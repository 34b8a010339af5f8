import pytest

from browser_magic.urls import public_title, public_url


@pytest.mark.parametrize(
    ("title", "url"),
    [
        ("a.test/cb?t=s3cret", "https://a.test/cb?t=s3cret"),
        ("a.test/cb?t=s3cret", "https://a.test/cb"),
        ("a.test/login;jsessionid=s3cret", "http://a.test/login;jsessionid=s3cret"),
        ("a.test/café#access_token=s3cret", "http://a.test/caf%C3%A9#access_token=s3cret"),
        ("a.test/a b?t=s3cret x", "http://a.test/a%20b?t=s3cret%20x"),
        ("a.test/#t=s3cret", "https://www.a.test/#t=s3cret"),
        ("bücher.test/cb#t=s3cret", "https://xn--bcher-kva.test/cb#t=s3cret"),
        ("a.test/é?t=s3cret-is-cut", "http://a.test/%C3%A9?t=s3cret-is-cut-short"),
        ("a.html#s3cret", "file:///tmp/a.html#s3cret"),
        ("view-source:a.test/x?t=s3cret", "view-source:http://u:s3cret@a.test/x?t=s3cret"),
        ("data:text/html,s3cret", "data:text/html,s3cret"),
    ],
)
def test_the_title_that_chrome_makes_of_a_url_shows_no_more_than_the_url_does(title, url):
    assert "s3cret" not in public_title(title, url) + public_url(url)


@pytest.mark.parametrize(
    ("title", "url"),
    [
        ("Need help?", "https://a.test/help?topic=1"),
        ("#general - Chat", "https://a.test/#general"),
        ("Issue #1", "https://a.test/issues#1"),
        ("Orders, page 1", "https://a.test/orders?1"),
    ],
)
def test_a_real_title_is_kept(title, url):
    assert public_title(title, url) == title
