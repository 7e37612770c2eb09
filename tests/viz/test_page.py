"""The page of steps in Chromium and in Firefox, on a desktop and on a phone."""

import os
import random
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from autograd_lite import nn, viz

SCREENS = {
    "desktop": (1280, 720),
    "small phone": (360, 640),
    "phone": (390, 844),
    "phone sideways": (844, 390),
}
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync"""
EVERY_STEP = """
const inside = (box, [left, top, right, bottom]) =>
  box.left >= left - 1 && box.top >= top - 1 && box.right <= right + 1 && box.bottom <= bottom + 1;
const screen = [0, 0, innerWidth, innerHeight], box = (x) => x.getBoundingClientRect();
const all = (selector) => [...document.querySelectorAll(selector)];
return all("li").map((item) => {
  const { left, top, right, bottom } = box(all("figure")[0]);
  const sizes = all("svg text").filter((x) => box(x).height)
    .map((x) => x.getAttribute("font-size") * x.getScreenCTM().a);
  const changed = Object.keys(window.eval("changes[current][2]"))
    .map((x) => x.split("/")[0]);
  const copies = Object.fromEntries(all("#copies svg").map((x) => [x.dataset.card, x]));
  const isShown = (card) => inside(box(card), [left, top, right, bottom]) ||
    (copies[card.id]?.textContent.replace(/\\s/g, "") === card.textContent.replace(/\\s/g, ""));
  const state = {
    changed: changed.map((name) => document.getElementById(name)).every(isShown),
    signed: all(".panel").every(({ children: [panel, more] }) =>
      panel.scrollHeight <= panel.clientHeight + 8 || !more.hidden),
    height: box(document.getElementById("view")).height / innerHeight,
    text: Math.min(...sizes),
    card: all(".node.current").some((x) => inside(box(x), [left, top, right, bottom])),
    shared: all("figure, ol, nav").every((x) => inside(box(x), screen)) && box(item).height > 0,
    touch: Math.min(...all("button, input").filter((x) => box(x).height)
      .flatMap((x) => [box(x).width, box(x).height])),
    said: all("[aria-live]")[0].textContent.includes(item.lastChild.textContent),
    wide: document.documentElement.scrollWidth > innerWidth,
  };
  document.getElementById("next").click();
  return state;
});
"""


def chromium(program, driver):
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = program, True
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS.split(), *["--no-sandbox"] * as_root]:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def firefox(program, driver):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


BROWSERS = {"chromium": (chromium, "chromedriver"), "firefox": (firefox, "geckodriver")}


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    """Selenium is given both programs' paths, so it never looks for them or downloads them."""
    start, driver = BROWSERS[request.param]
    paths = shutil.which(request.param), shutil.which(driver)
    if not all(paths):
        pytest.skip(f"needs {request.param} and {driver}")
    with start(*paths) as started:
        yield started


@pytest.fixture
def opened(browser, tmp_path):
    def open_page(walk, screen="desktop"):
        viewport = dict(zip(("width", "height"), SCREENS[screen], strict=True))
        browser.browsing_context.set_viewport(browser.current_window_handle, viewport)
        walk.save(tmp_path / "page.html")
        browser.get((tmp_path / "page.html").as_uri())
        return browser

    return open_page


def scalar_loss():
    random.seed(0)
    model = nn.scalar.MLP(2, [3, 1], activation="tanh")
    return viz.steps(sum((model([x, 1.0]) - x) ** 2 for x in (0.5, -1.0)))


def network():
    return viz.steps(nn.MLP([3, 12, 4, 2], seed=0), example=([0.5, -1.0, 2.0], [1.0, 0.0]))


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("walk", [scalar_loss, network])
def test_every_step_is_readable_and_in_view(opened, walk, screen):
    page = opened(walk(), screen)
    assert page.execute_script("return [innerWidth, innerHeight]") == list(SCREENS[screen])
    states = page.execute_script(EVERY_STEP)
    assert len(states) >= 8
    for state in states:
        assert state["text"] >= 10.5 and state["touch"] >= 44
        assert state["changed"] and state["signed"]
        assert state["height"] > (0.9 if screen == "phone sideways" else 0.4)
        assert state["card"] and state["shared"] and state["said"] and not state["wide"]


def test_a_long_step_offers_more_until_its_end(opened):
    page = opened(network(), "phone")
    page.find_element("tag name", "body").send_keys(Keys.END)
    more, text = (page.find_element("css selector", x) for x in ("#text .more", "ol"))
    assert more.is_displayed()
    more.click()
    assert text.get_property("scrollTop") > 100
    page.execute_script("arguments[0].scrollTop = 1e6", text)
    WebDriverWait(page, 10).until_not(lambda _: more.is_displayed())


def shown(page):
    """The step's first word, the slider, and the last line of the first card."""
    return page.execute_script("""return [
        document.querySelector("li.current").innerText.split(" ")[0],
        document.getElementById("slider").value,
        [...document.querySelectorAll("#n0 text")].at(-1).textContent]""")


def test_buttons_keys_slider_and_history_agree(opened, product):
    product[0].label = "</script><b>"
    page = opened(viz.steps(product[-1]))
    body, slider = page.find_element("tag name", "body"), page.find_element("id", "slider")
    for act, expected in [
        (page.find_element("id", "previous").click, ["Start", "0", "grad ?"]),
        (page.find_element("id", "next").click, ["L", "1", "grad -3"]),
        (lambda: body.send_keys(Keys.ARROW_RIGHT), ["d", "2", "grad -1"]),
        (lambda: body.send_keys(Keys.END), ["Done:", "3", "grad -1"]),
        (lambda: body.send_keys(Keys.HOME), ["Start", "0", "grad ?"]),
        (lambda: slider.send_keys(Keys.ARROW_RIGHT), ["L", "1", "grad -3"]),
        (lambda: (page.get("about:blank"), page.back()), ["L", "1", "grad -3"]),
        (page.refresh, ["L", "1", "grad -3"]),
    ]:
        act()
        assert shown(page) == expected
    assert "</script><b>" in page.find_element("id", "n0").text


def test_a_mouse_drags_the_picture(opened):
    page = opened(scalar_loss())
    figure = page.find_element("tag name", "figure")
    before = figure.get_property("scrollTop")
    webdriver.ActionChains(page).click_and_hold(figure).move_by_offset(0, 60).release().perform()
    assert figure.get_property("scrollTop") == pytest.approx(before - 60, abs=2)


def test_a_networks_numbers_appear_as_they_are_computed(opened):
    net, x = nn.MLP([1, 1, 1], seed=0), 0.5
    page = opened(viz.steps(net, example=(x, 2.0)))
    hidden = nn.backprop(net, [x], [2.0])[0]
    z, delta = f"{hidden.z.item():.3g}", f"δ {hidden.delta.item():.2g}"
    for expected in [["?", "δ ?"], *[[z, "δ ?"]] * 3, [z, delta]]:
        lines = page.find_elements("css selector", "#u1_1 text")
        assert [line.get_property("textContent") for line in lines[-2:]] == expected
        page.find_element("id", "next").click()
