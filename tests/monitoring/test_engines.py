"""What browsers do each in their own way: going back, and keeping a row's place."""

import pytest

from monitoring.browser import browsing, browsing_in_firefox
from support.backend import Output

pytestmark = pytest.mark.full


@pytest.fixture(scope="module", params=[browsing, browsing_in_firefox], ids=["Chromium", "Firefox"])
def tab(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as tab:
        yield tab


def test_after_back_the_form_matches_the_address(start, tab):
    gateway = start()
    for user in ("clerk-1", "clerk-10"):
        gateway.chat(user=user)
    tab.open(gateway.url)
    tab.value("document.querySelector('[name=id]').value = 'clerk-1'")
    tab.follow("form button")
    tab.value("document.querySelector('[name=id]').value = ''; document.querySelector('[name=model]').value = 'm'")
    tab.follow("form button")
    assert tab.texts("#requests .user-name") == ["clerk-10", "clerk-1"]
    tab.value("history.back()")
    tab.until("location.search.includes('clerk-1') && document.readyState == 'complete'")
    tab.refresh()
    assert tab.value("`?${new URLSearchParams(new FormData(document.forms[0]))}`") == tab.value("location.search")
    assert tab.texts("#requests .user-name") == ["clerk-1"]


def test_an_open_row_keeps_its_place_and_the_totals_go_on(start, tab):
    gateway = start()
    for _ in range(3):
        gateway.chat()
    tab.open(gateway.url)
    tab.click("#requests details:nth-child(2) time")
    place = tab.box("details[open]")
    gateway.backend.play(Output(counted=5), "Done.")  # an alarm would grow the list above it
    for _ in range(3):
        gateway.chat()
    tab.refresh()
    assert tab.box("details[open]") == place
    assert tab.value("document.activeElement.matches('details[open] summary')")
    assert tab.texts("header dd")[0] == "6"
    assert tab.texts("#pause") == ["Paused while a row is open Resume"]
    tab.click("details[open] time")
    tab.refresh()
    assert (len(tab.texts("#requests details")), len(tab.texts("#alarms details"))) == (6, 1)
