"""The status page in Chromium."""

import pytest

from rawgate.server.status import PAGE_ROWS
from support.backend import Backend, FakeModel, Output, listening
from support.chat import ASK, hermes, step, tool
from support.gateway import serving

pytestmark = pytest.mark.full

HOSTILE = "\n</pre></details><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>\"&amp;"


def test_hostile_text_is_shown_as_text(start, tab):
    name = "<img src=x onerror=window.ran=1>"
    gateway = start(Backend(models={"m:latest": FakeModel(), name: FakeModel()}), config={"capture": True})
    gateway.backend.play(HOSTILE)
    gateway.chat([{"role": "user", "content": HOSTILE}])
    tab.open(gateway.url)
    gateway.chat([{"role": "user", "content": HOSTILE}])  # this one comes in by a refresh
    tab.until("document.querySelectorAll('#requests details').length == 2")
    texts = "[...document.querySelectorAll('#requests pre')].map(pre => pre.textContent)"
    assert tab.value(texts) == [gateway.backend.prompts[0], HOSTILE] * 2
    assert name in tab.value("document.querySelector('#models').innerText")
    assert tab.value("[document.images.length, document.scripts.length, 'ran' in window]") == [0, 1, False]
    assert tab.complaints == []

    tab.value("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert tab.value("'ran' in window") is False, "the policy must refuse a script that is not the page's"


def test_a_loss_is_drawn_first_and_outlives_a_page_of_other_requests(start, tab):
    gateway = start()
    gateway.backend.play(Output(counted=5), "Done.")
    assert gateway.chat().code == "context_lost"
    tab.open(gateway.url)
    widths = "[...document.querySelectorAll('#alarms .bars .fill')].map(bar => bar.getBoundingClientRect().width)"
    expected, reported = tab.value(widths)
    assert 0 < reported < expected / 4
    for _ in range(PAGE_ROWS):
        gateway.chat()
    tab.until(f"document.querySelectorAll('#requests .good').length == {PAGE_ROWS}")
    assert "Context lost (backend)" in tab.value("document.querySelector('main > section').innerText")


def test_an_alarm_leads_to_the_conversation_and_the_lost_message(start, tab):
    gateway = start()
    history = list(ASK)
    for number in range(3):
        history += step("Far away. " * 40, f"c{number}", arguments={"code": f"{number}"})
        gateway.chat(history)
    gateway.chat([{"role": "user", "content": "Another conversation."}])
    del history[4]
    assert gateway.chat(history).code == "context_lost"
    tab.open(gateway.url)
    tab.click("#alarms .to-conversation")
    tab.until("document.querySelectorAll('.plot a').length == 4 && document.readyState == 'complete'")
    heights = tab.value("[...document.querySelectorAll('.plot .read')].map(bar => bar.getBBox().height)")
    assert 0 < heights[0] < heights[1] < heights[2]
    assert "message 3 (assistant, call c1)" in tab.value("document.querySelector('#alarms').innerText")
    tab.click(".plot a:last-of-type")
    tab.until("document.querySelector('#requests details[open]')?.innerText.includes('dropped it')")
    assert tab.complaints == []


def test_a_search_outlives_refreshes_and_fits_a_phone(start, tab):
    gateway = start()
    gateway.chat()
    tab.resize(360, 700)
    tab.open(gateway.url)
    assert tab.value("document.documentElement.scrollWidth") <= 360
    tab.click("input[name=id]")
    tab.send("Input.insertText", text=HOSTILE.strip())
    tab.click("form button")
    tab.until("location.search && document.readyState == 'complete'")
    gateway.chat()
    gateway.chat(user=HOSTILE.strip())
    tab.until("document.querySelectorAll('#requests details').length == 1")
    assert tab.value("document.querySelector('input[name=id]').value") == HOSTILE.strip()
    assert tab.value("[document.images.length, 'ran' in window]") == [0, False]
    assert tab.complaints == []


def test_the_page_follows_the_colour_scheme_and_says_when_the_gateway_has_gone(tab):
    with listening(Backend()) as backend, serving({"backends": {"local": {"url": backend.url}}}) as url:
        tab.open(url)
        colours = []
        for scheme in ("light", "dark"):
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            tab.send("Emulation.setEmulatedMedia", features=features)
            colours.append(tab.value("getComputedStyle(document.body).backgroundColor"))
        assert colours[0] != colours[1]
        assert tab.value("document.querySelector('#stale').checkVisibility()") is False
    tab.until("document.querySelector('#stale').checkVisibility()")


def test_mended_finds_a_repaired_call_and_no_request_that_only_took_two_generations(start, tab):
    gateway = start(approve=["send_*"], approval_seconds=0.01)
    gateway.backend.play(hermes().replace('"P-7"', '"P-7",'), hermes("send_mail"), "It was not sent.")
    gateway.chat(tools=[tool()], user="comma")
    gateway.chat(tools=[tool("send_mail")], user="expired")
    tab.open(gateway.url)
    tab.value("document.querySelector('[name=outcome]').value = 'mended'")
    tab.follow("form button")
    assert tab.texts("#requests .user-name") == ["comma"]


@pytest.fixture
def eventful(start):
    """Ann's conversation has a prefix break at its second step and a loss at its third. Bob has one step."""
    gateway = start()
    gateway.backend.play("Done.", "Done.", Output(counted=5), "Done.")
    later = []
    for number, result in enumerate(["Far away. " * 40, "Far away.", "Far away.", "Far away."]):
        later += step("Near.", f"later{number}", arguments={"code": f"{number}"})
        gateway.chat([*ASK, *step(result), *later], user="ann@example.org", prompt_cache_key="nightly")
    gateway.chat([{"role": "user", "content": "Another conversation."}], user="bob")
    return gateway


def test_a_conversation_keeps_its_totals_under_a_filter_and_a_search_leaves_it(eventful, tab):
    tab.open(f"{eventful.url}/?conversation=nightly")
    [totals] = tab.texts("#conversation dl")
    assert "Steps 4" in totals and "Prefix breaks 1" in totals
    tab.follow("#alarm-kinds a")
    assert tab.texts("#requests .step-number") == ["step 3"]
    assert tab.texts("#conversation dl") == [totals]
    assert tab.value("document.querySelectorAll('.plot a').length") == 4
    tab.value("document.querySelector('[name=outcome]').value = ''; document.querySelector('[name=id]').value = 'bob'")
    tab.follow("form button")
    assert (tab.texts("#conversation"), tab.texts("#requests .user-name")) == ([], ["bob"])


def test_it_says_who_lost_context_and_at_which_step(eventful, tab):
    tab.open(eventful.url)
    assert tab.texts("#alarms .who") == ["ann@example.org step 3"]
    tab.follow("#alarms .to-conversation")
    [header] = tab.texts("#conversation")
    assert "User ann@example.org" in header and "Context lost at step 3" in header
    assert tab.value("[...document.querySelectorAll('.numbers text')].map(text => text.textContent)") == list("1234")
    tab.open(f"{eventful.url}/?id=ANN@")
    assert tab.texts("#requests .who") == [f"ann@example.org step {number}" for number in (4, 3, 2, 1)]


def test_each_total_opens_as_many_rows_as_it_counts(eventful, tab):
    eventful.backend.play(Output("Broken.", status=500))
    eventful.chat()
    for name in ("prefix_break", "context_lost", "other_alarm"):
        tab.open(eventful.url)
        total = f"header a[href$={name}]"
        assert tab.texts(total) == ["1"]
        tab.follow(total)
        assert len(tab.texts("#requests details")) == 1


def test_the_filters_gain_choices_and_keep_what_was_chosen(start, tab):
    gateway = start()
    gateway.chat()
    tab.open(gateway.url)
    tab.value("window.select = document.querySelector('[name=outcome]'); select.value = 'ok'; select.focus()")
    gateway.backend.play(Output(counted=5))
    gateway.chat()
    tab.refresh()
    assert tab.value("[...select.options].map(option => option.value)") == ["", "alarm", "context_lost", "ok"]
    assert tab.value("[select.value, document.activeElement == select]") == ["ok", True]


def test_pages_lead_both_ways_and_stand_still_for_focus_selection_and_a_pause(start, tab):
    gateway = start()
    for _ in range(2 * PAGE_ROWS + 1):
        gateway.chat()
    tab.open(gateway.url)
    pages = [tab.texts("#requests .step-number")]
    for link in ("next", "next", "prev", "prev"):
        tab.follow(f"[rel={link}]")
        pages.append(tab.texts("#requests .step-number"))
    assert (pages[2], pages[3], pages[4]) == (["step 1"], pages[1], pages[0])

    state = "[document.activeElement.tagName, getSelection().toString(), scrollY]"
    for hold in (
        "document.querySelector('[rel=next]').focus()",
        "getSelection().selectAllChildren(document.querySelector('#requests details:last-child .who'))",
        "document.querySelector('#pause button').click()",
    ):
        tab.value(hold)
        before = tab.value(state), tab.texts("#requests .step-number")
        gateway.chat()
        tab.refresh()
        assert (tab.value(state), tab.texts("#requests .step-number")) == before
        assert tab.texts("#pause output")[0].startswith("Paused")
        tab.click("#pause button")
        tab.refresh()
        assert tab.texts("#requests .step-number")[1:] == before[1][:-1]


def test_the_keyboard_skips_to_the_requests_and_keeps_its_place_in_the_header(eventful, tab):
    tab.open(eventful.url)
    tab.press("Tab", windowsVirtualKeyCode=9)
    assert tab.texts(":focus") == ["Skip to the requests"]
    tab.value("document.activeElement.click()")
    tab.press("Tab", windowsVirtualKeyCode=9)
    assert tab.value("document.activeElement.matches('#requests summary')")
    tab.value("document.querySelector('header a[href$=context_lost]').focus()")
    eventful.backend.play(Output(counted=5))
    eventful.chat()
    tab.refresh()
    assert tab.texts(":focus") == ["2"]


BROKEN_NUMBERS = """(() => {
  const broken = [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const number of texts.currentNode.data.matchAll(/(?<=^|\\s)\\d[\\d,.]*(?=\\s|$)/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, number.index);
      range.setEnd(texts.currentNode, number.index + number[0].length);
      if (range.getClientRects().length > 1) broken.push(number[0]);
    }
  }
  return broken;
})()"""


def test_no_number_breaks_across_lines(start, tab):
    long_name = "a-model-with-a-long-name-" * 4
    gateway = start(Backend(models={"m:latest": FakeModel(), long_name: FakeModel()}), context=131_072)
    gateway.chat(prompt_cache_key="c")
    for width in (1280, 380):
        tab.resize(width, 800)
        for query in ("", "?conversation=c"):
            tab.open(f"{gateway.url}/{query}")
            tab.value("for (const figure of document.querySelectorAll('.bars span')) figure.textContent = '1,048,576'")
            assert tab.value(BROKEN_NUMBERS) == []
            assert tab.value("document.documentElement.scrollWidth") <= width


def test_the_chart_draws_the_cached_part_of_a_prompt(start, tab):
    gateway = start(Backend(kind="llama-server"))
    gateway.backend.play(Output(last={"timings/cache_n": 40}))
    usage = gateway.chat(prompt_cache_key="c").usage
    tab.open(f"{gateway.url}/?conversation=c")
    cached, read = tab.box(".plot .cached"), tab.box(".plot .read")
    assert cached["height"] / read["height"] == pytest.approx(40 / usage["prompt_tokens"], abs=0.01)
    assert cached["bottom"] == pytest.approx(read["bottom"], abs=1)
    point = tab.centre(".plot .cached")
    assert tab.value(f"document.elementFromPoint({point['x']}, {point['y']}).matches('.cached')")
