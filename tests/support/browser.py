"""The page in a real Chromium. Any script error, breach of the policy or request elsewhere fails a test.

The fixture `tab` shows the page of the fixture `server`, which each test module has for itself.
"""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from clustertop.server.page_cells import DrawnCell
from tests.support.programs import TESTS, require
from tests.support.serve import LAB, read

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}

# The page shows a key that the server does not send as unknown, so a renamed one would pass every other test.
STRICT_REPLIES = """
const mayLack = /^(then|cells|owners|parts|cpu|memory|storage|other|[gnt]pu|mlu)\\b/;
const cellMayLack = /^(CELL_FIELDS)$/;
const strict = (_, value) => value?.constructor !== Object ? value : new Proxy(value, {
  get(object, key) {
    if (typeof key === "string" && !(key in object) && !mayLack.test(key) && !cellMayLack.test(key))
      console.error(`no ${key} in the reply`);
    return object[key];
  },
});
Response.prototype.json = async function () { return JSON.parse(await this.text(), strict); };
""".replace("CELL_FIELDS", "|".join(DrawnCell.__struct_fields__))


@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium", "apt-get install chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        # Nothing but the tests' own server can be looked up, by the page or by Chromium itself.
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[only_loopback, "--disable-gpu"])


@pytest.fixture(scope="module")
def prefix():
    return ""


@pytest.fixture(scope="module")
def window(browser, server, prefix):
    """One for all tests, because opening it costs more than most of them."""
    base, faults = f"{server.url}{prefix}/", []
    context = browser.new_context(base_url=base, viewport=DESKTOP, locale="en-GB", timezone_id="Asia/Kolkata")
    context.set_default_timeout(60_000)
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    context.add_init_script(STRICT_REPLIES)
    tab = context.new_page()
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
    tab.on("request", lambda request: request.url.startswith((base, "blob:")) or faults.append(request.url))
    yield tab, faults
    context.close()


@pytest.fixture
def tab(window):
    tab, faults = window
    faults.clear()
    yield tab
    tab.evaluate("location.host && (localStorage.clear(), sessionStorage.clear())")
    tab.goto("about:blank")
    tab.unroute_all(behavior="ignoreErrors")
    tab.context.set_offline(False)
    tab.emulate_media(color_scheme="light")
    tab.set_viewport_size(DESKTOP)
    assert not faults, faults


def settle(page):
    """Waits until every answer on the screen is that of the URL."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    expect(page.locator("main .heading").first).to_be_attached()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def views_of(page):
    """By title, each view's name and the position of its section."""
    script = """import('./static/views/index.js').then(({ SECTIONS }) =>
        SECTIONS.flatMap(({ views }, index) => views.map((view) => [view.title, [view.name, index]])))"""
    return dict(page.evaluate(script))


def counts_and_their_rows(page, stride=1):
    """Follows the counts in a report that are links, and gives each with the number of past jobs that it leads to."""
    script = """async (stride) => {
      const pause = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done))), found = [];
      const links = [...document.querySelectorAll('.total a, td.numeric a')].filter((_, index) => index % stride === 0);
      for (const [address, text] of links.map((link) => [link.hash, link.innerText])) {
        location.hash = address;
        await pause();
        do await pause(); while (document.querySelector('[aria-busy=true]'));
        const total = document.querySelector('.pager span')?.innerText.split(' of ')[1] ?? '0';
        found.push([text, total].map((figure) => Number(figure.replace(/\\D/g, ''))));
      }
      return found;
    }"""
    return list(map(tuple, page.evaluate(script, stride)))


def real_fleet(folder):
    """Our captures of four real schedulers, in which the names of models, users and accounts overlap."""
    files = {
        "slurm": "slurm/24.11/rest-*.json",
        "pbs": "pbs/openpbs/cli/*.json",
        "mesos": "mesos/master/[sr][to]*.json",
    }
    for name, pattern in files.items():
        (folder / name).mkdir()
        for path in (TESTS / "data").glob(pattern):
            shutil.copy(path, folder / name)
    return read(LAB, *(f"{name}={folder / name}" for name in files))
