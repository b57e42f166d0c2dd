"""Getting to the registry's pages: logging in, bad links, long lists, and an older registry."""

import re
import shutil
from contextlib import closing

import pytest
import requests
from support.browser import LAPTOP, PHONE, Tab
from support.cli import Cli
from support.lab_history import HOSTILE
from support.paths import FORMATS
from support.registries import fill, push, run

from envmatrix.server.tokens import TokenStore

on_a_phone = pytest.mark.parametrize("tab", [PHONE], ids=["phone"], indirect=True)


@pytest.fixture(params=[LAPTOP, PHONE], ids=["laptop", "phone"])
def tab(request, browser, server):
    with closing(Tab(browser, server.address, request.param)) as opened:
        yield opened


@pytest.fixture
def server(labs):
    return labs("sqlite")


def log_in(tab, server, path, *groups):
    tab.open(path)
    tab.enter("token", server.token_for("reader", *groups))


def get(server, path, token):
    return requests.get(server.address + path, headers={"Authorization": f"Bearer {token}"})


def test_a_mistyped_token_keeps_the_link_that_one_came_by(tab, server, group):
    fill(server.open(), group)
    link = f"/diff?before={group}/base%401&after={group}/base@2"
    tab.open(link)
    assert tab.layout_faults() == []
    for _ in range(2):
        tab.enter("token", "mistyped")
        assert "token" in tab.text("[role=alert]")
    tab.enter("token", f" {server.token_for('reader')} ")
    assert tab.browser.current_url == server.address + link
    assert tab.browser.execute_script("return document.cookie") == ""
    tab.click("header button")
    assert tab.text("h1") == "Log in"
    assert not tab.all("[role=alert]")


def test_a_login_leads_to_no_other_site_and_its_cookie_opens_no_route(server):
    away = {"token": server.token, "next": "//example.org"}
    response = requests.post(f"{server.address}/login", data=away, allow_redirects=False)
    assert response.headers["location"] == "/"
    whoami = requests.get(f"{server.address}/api/v1/whoami", cookies=response.cookies)
    assert whoami.status_code == 401


def test_an_expired_cookie_blocks_no_open_server(browser, own):
    server = own("sqlite", "--open")
    expired = TokenStore(server.database).create("guest", "reader", seconds=0.001)
    for width in (LAPTOP, PHONE):
        with closing(Tab(browser, server.address, width)) as tab:
            tab.open("/login")
            browser.add_cookie({"name": "envmatrix_token", "value": expired})
            tab.open("/")
            assert "Nothing has been pushed yet" in tab.text()
            assert f"envmatrix registry login {server.address}" in tab.texts("pre")
            assert tab.layout_faults() == []
            assert not tab.all("header button")
            assert browser.get_cookies() == []
    assert get(server, "/api/v1/whoami", expired).status_code == 401


@on_a_phone
def test_a_revoked_cookie_leads_to_the_login_and_back(tab, server, group):
    tokens = TokenStore(server.database)
    tab.open("/flags")
    tab.enter("token", tokens.create(group, "reader"))
    tokens.revoke(group)
    tab.follow("Grid")
    assert "token" in tab.text("[role=alert]")
    tab.enter("token", server.token)
    assert tab.text("h1") == "Stacks against GPUs"


def test_a_bad_link_gets_plain_words(tab, server):
    expected = {
        "/grid?skip=x": "This link is not complete",
        "/grid?skip=-1": "This link is not complete",
        "/runs?after=1e99": "This link is not complete",
        "/diff": "This link is not complete",
        "/nowhere": "There is no such page",
        "/runs/0123": "The registry has no run 0123",
        "/stacks/no/such": "The registry has no no/such envmatrix registry list shows",
        "/stacks?q=" + "word+" * 50: "The search is over the limit",
    }
    log_in(tab, server, "/")
    for path, words in expected.items():
        tab.open(path)
        assert words in tab.text(), path
        assert not re.search(r"`|<code>|query\.|Input should|Field required", tab.text()), path


def test_a_history_goes_on_beyond_50_versions(tab, server, group):
    registry = server.open()
    for minor in range(53):
        push(registry, f"{group}/many", version=f"2.{minor}.0", package=group)
    log_in(tab, server, f"/stacks/{group}/many@2")
    assert "Versions 53 to 4 of 53" in tab.text("#history")
    tab.follow("Older versions")
    assert tab.texts("#history td:first-child") == [f"{group}/many@{n}" for n in (3, 2, 1)]
    assert tab.text("h1") == f"{group}/many@2"
    assert not tab.all("a[rel=next]")


@on_a_phone
def test_a_recommended_pin_that_can_run_code_says_so(tab, server, group):
    push(server.open(), f"{group}/x", package=group, more='[env]\nLD_PRELOAD = "<b>.so"')
    measured = run("2.10.1", f"GPU {group}", 2.0, package=group)
    measured["stacks"][0]["env"] = {"LD_PRELOAD": "<b>.so"}
    server.open().add_run(group, measured)
    log_in(tab, server, "/", group)
    assert "It sets LD_PRELOAD='<b>.so'" in tab.text(".card .caveat")
    assert tab.text(".card .caveat + pre").startswith(f"envmatrix sync registry:{group}/x@1")


@on_a_phone
def test_what_users_wrote_stays_text_on_every_page(tab, server, group):
    run_id, _ = fill(server.open(), group, HOSTILE + "W" * 80)
    paths = ("/stacks", f"/stacks/{group}/base@1", f"/diff?before=1&after={group}/base")
    log_in(tab, server, "/", group)
    for path in ("/", *paths, "/grid", "/runs", f"/runs/{run_id}", "/flags"):
        tab.open(path)
        assert HOSTILE in tab.text(), path
        assert not tab.all("script"), path
        assert tab.layout_faults() == [], path


def test_a_kept_report_is_still_only_for_its_group(server, group):
    run_id, _ = fill(server.open(), group)
    first, second = (get(server, f"/runs/{run_id}", server.token) for _ in range(2))
    assert "Speed-up of fp16" in first.text
    assert second.text == first.text
    outsider = server.token_for("reader", "elsewhere")
    assert get(server, f"/runs/{run_id}", outsider).status_code == 403


def test_every_page_of_a_registry_of_the_first_release_opens(own, tmp_path):
    server = own("sqlite", start=False)
    shutil.unpack_archive(FORMATS / "registry-lab-1.tar.gz", tmp_path)
    shutil.copytree(tmp_path / "server", server.folder, dirs_exist_ok=True)
    server.start()
    token = server.token_for("reader")
    pages = {}
    unread = {"/", "/?q=tf2.12"}  # the first release had its search there
    while unread:
        path = unread.pop()
        response = get(server, path, token)
        assert response.status_code == 200, path
        pages[path] = response.text
        links = re.findall(r'href="(/[^"#]*)', response.text)
        unread |= {link.replace("&amp;", "&") for link in links} - set(pages)
    assert "vision/baseline@1" in pages["/?q=tf2.12"]
    assert "sync registry:pairs/hash@2" in pages["/"]
    assert "10.0 ms" in pages["/stacks/nlp/proven@1"]
    assert "flagged #1" in pages["/grid"]
    assert {path.split("?")[0].split("/")[1] for path in pages} >= {"diff", "runs", "flags"}


@pytest.mark.full
def test_an_empty_registrys_commands_give_it_a_stack_to_recommend(browser, own, real, on_null_gpu):
    server = own("sqlite")
    (environment,) = on_null_gpu("tf2.16")
    member = Cli(real.folder / "home", real.folder)
    member.share_cache(real.home)
    member.environ = real.environ | {"ENVMATRIX_HOME": str(member.home)}
    member.environ |= {"VIRTUAL_ENV": environment}
    member.environ |= {"STANDIN_CLOCK": "made-up", "STANDIN_COSTS": "*=5000"}
    with closing(Tab(browser, server.address, LAPTOP)) as tab:
        log_in(tab, server, "/")
        script = "\n".join(tab.copy(block) for block in tab.all(".card pre"))
        done = member.paste(script, stdin=f"{server.token}\n")
        assert "is now registry:lab/baseline@1" in done.stdout
        tab.open("/")
        assert tab.text(".answer") == "Use lab/baseline@1 stable"
