"""Whole tests, taken in headless Chromium."""

from listening_tests import make_test, served, turns
from studies import number, run_in_process

CHOICES = {"alphagen": 4, "betagen": 3, "gammagen": 2, "copy": 5, "other-class": 1, "noise": 1}


def start(page, link):
    page.goto(link)
    page.get_by_role("button", name="Start").click()
    assert page.locator("#trial").is_hidden()  # both boxes must be ticked
    with page.expect_response("**/sample") as sample:
        page.get_by_role("button", name="Play a sample").click()
    assert sample.value.ok
    page.get_by_label("headphones").check()
    page.get_by_label("I agree").check()
    page.get_by_role("button", name="Start").click()


def answer(page, position, choice, keys):
    page.get_by_text(f"Trial {position + 1} of").wait_for()
    assert page.locator("progress").evaluate("bar => bar.value") == position
    page.keyboard.press("Enter")  # does nothing without an answer
    for key in keys:
        page.keyboard.press(key)
        page.locator(f".player.playing[data-key={key}]").wait_for(state="attached")
    page.keyboard.press(str(choice))
    page.locator("#next:enabled").wait_for()
    page.keyboard.press("Enter")


def test_identity_through_a_closed_tab_and_a_killed_server(study, tab):
    folder, (path,) = make_test(study, count=1, rater_count=1)
    choices = [CHOICES[clip.model] for (clip,), _ in turns(folder, path)]
    with served(study) as (process, (link,)):
        start(tab.page, link)
        answer(tab.page, 0, choices[0], "")  # the candidate follows the reference by itself
        answer(tab.page, 1, choices[1], "cr")
        tab.page.get_by_text("Trial 3 of 5").wait_for()
        assert not tab.errors
        page = tab.page.context.new_page()
        tab.page.close()
        page.goto(link)
        page.get_by_text("Choose an answer").wait_for()
        process.kill()
        process.wait()
        answer(page, 2, choices[2], "")
        page.get_by_text("The server did not answer").wait_for()
    with served(study, port=link.split(":")[2].partition("/")[0]):
        page.get_by_role("button", name="Next").click()
        for position in (3, 4):
            answer(page, position, choices[position], "")
        page.get_by_text("All 5 answers are saved").wait_for()
    run_in_process(study)
    for model in ("alphagen", "betagen", "gammagen"):
        row = number(study.parent / "results", model, "s_mos")
        assert (row["value"], row["n"]) == (CHOICES[model], 1)


def test_realism_with_the_mouse(study, tab):
    folder, (path,) = make_test(study, "mos", count=1, rater_count=1)
    with served(study) as (_, (link,)):
        start(tab.page, link)
        for position, ((clip,), _) in enumerate(turns(folder, path)):
            tab.page.get_by_text(f"Trial {position + 1} of").wait_for()
            tab.page.get_by_role("radio").nth(CHOICES[clip.model] - 1).check()
            tab.page.get_by_role("button", name="Next").click()
        tab.page.get_by_text("Thank you").wait_for()
    assert not tab.errors and not [url for url in tab.requests if url.endswith("/1")]  # there is no reference
    run_in_process(study)
    assert number(study.parent / "results", "betagen", "mos")["value"] == 3


def test_preference(physics_study, tab):
    folder, (path,) = make_test(physics_study, "elo", count=2, rater_count=1)
    with served(physics_study) as (_, (link,)):
        start(tab.page, link)
        tab.page.get_by_text("Choose an answer").wait_for()
        assert tab.page.locator("video:visible").count() == 1
        decoded = tab.page.locator("video").first.evaluate("one => [one.videoWidth, one.webkitAudioDecodedByteCount]")
        assert decoded[0] == 160 and decoded[1] > 0
        for position, ((a, _), _) in enumerate(turns(folder, path)):
            answer(tab.page, position, 1 if a.model in ("betagen", "fixed-sample") else 3, "")
        tab.page.get_by_text("Thank you").wait_for()
    assert not tab.errors and all(url.startswith(link.partition("/r/")[0]) for url in tab.requests)
    run_in_process(physics_study)
    assert number(physics_study.parent / "results", "betagen", "elo")["value"] > 1600
