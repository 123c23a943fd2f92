"""The visitor keeps their place, and gets what they see."""

import random

import pytest
from playwright.sync_api import expect

from benchmarks import driving
from benchmarks.driving import choose
from tests.browser.conftest import (
    copied_link,
    download,
    downloaded_rows,
    follow,
    says,
    settled,
    type_and_enter,
    upload,
)
from tests.browser.test_sharing import RESULTS
from tests.review.test_review import patch
from tests.samples import ENTRIES, table_text, tuner_file, zipped

PATCH = patch(table_text(ENTRIES[2:]), table_text(ENTRIES[1:]))
# Random text does not compress, so no link can carry this one.
LONG_PATCH = f"{random.Random(1).randbytes(9000).hex()}\n{PATCH}"
OTHER_RESULTS = zipped({"b.json": tuner_file([({"WGS1": 64}, 1.0)], clblast_device_name="Second Card")})


def lacks(page, text):
    settled(page)
    expect(page.get_by_test_id("stMain")).not_to_contain_text(text)


def paste(page, text):
    page.get_by_role("textbox", name="Paste a patch").fill(text)
    page.get_by_role("button", name="Review", exact=True).click()


def test_back_returns_to_the_view_that_the_user_had(server, visit):
    page = visit(server)
    choose(page, "Vendor", "AMD")
    says(page, "39 devices")
    choose(page, "CLBlast version", "1.6.3")
    says(page, "In 1.6.3, these filters leave")
    follow(page, "Compare")
    says(page, "Borrow from")
    page.go_back()
    says(page, "In 1.6.3, these filters leave")
    expect(page).to_have_url(f"{server}/?vendor=AMD&version=1.6.3")
    page.go_back()
    says(page, "39 devices")
    page.go_forward()
    page.go_forward()
    says(page, "Borrow from")


def test_filters_carry_to_the_pages_that_have_them(server, visit):
    page = visit(f"{server}/?vendor=AMD&precision=64")
    follow(page, "My device")
    expect(page).to_have_url(f"{server}/device?precision=64")
    says(page, "NVIDIA H100")
    follow(page, "Outliers")
    says(page, "of 506 device entries")
    page.get_by_role("button", name="Clear filters").click()
    says(page, "slower than the default")
    follow(page, "Explore")
    says(page, "173 devices")


def test_a_click_on_a_kernel_or_a_tag_keeps_the_other_filters(server, visit):
    page = visit(f"{server}/?vendor=Apple&precision=32")
    follow(page, "Large matrix multiply (Xgemm)")
    expect(page).to_have_url(f"{server}/?vendor=Apple&precision=32&kernel=Xgemm")
    page = visit(f"{server}/coverage?view=gpus&architecture=SM9.0&kernel=Xdot")
    page.locator(".ts-sheet td a").first.click()
    says(page, "is not tuned")
    assert "kernel=Xdot" in page.url


def test_a_version_that_lacks_a_value_says_so_and_blames_no_link(server, visit):
    page = visit(f"{server}/?architecture=SM8.9")
    choose(page, "CLBlast version", "1.5.3")
    says(page, "CLBlast 1.5.3 has no SM8.9 entries, so that filter is off.")
    lacks(page, "Part of this link")
    follow(page, "Compare")
    says(page, "CLBlast 1.5.3 lists neither NVIDIA GeForce RTX 2070 SUPER nor NVIDIA GeForce RTX 2070 Super")
    lacks(page, "AMD")


def test_a_choice_that_a_filter_hides_is_no_broken_link(server, visit):
    page = visit(f"{server}/runs?view=kernel&table=Xgemm+32")
    page.get_by_test_id("stSidebar").get_by_role("combobox", name="Kernel").fill("Xdot")
    page.get_by_role("option", name="Dot product (Xdot)").click()
    says(page, "What Xdot and its parameters mean")
    lacks(page, "Part of this link")


def test_a_download_is_of_the_review_or_the_query_on_the_page(server, visit):
    page = visit(f"{server}/review")
    page.get_by_role("textbox", name="Paste a patch").fill(PATCH)
    assert b"Mali-G610" in download(page, "Download Markdown")
    says(page, "This is an example")
    paste(page, PATCH)
    says(page, "Rocket Two")
    assert b"Rocket Two" in download(page, "Download Markdown")
    follow(page, "SQL")
    page.get_by_role("textbox", name="Query").fill("SELECT 42 AS answer")
    page.get_by_role("button", name="Run", exact=True).click()
    says(page, "1 row.")
    assert downloaded_rows(page) == [{"answer": "42"}]


def test_a_download_works_after_the_server_restarts(browser, visit, home):
    port = driving.free_port()
    command = [*driving.TUNESCOPE, "serve", "--no-browser", "--port", str(port)]
    with driving.listening(command, port, {}) as first:
        page = visit(f"{first.url}/?vendor=Apple&kernel=Xdot")
        before = downloaded_rows(page)
    connection = page.get_by_test_id("stApp")
    expect(connection).not_to_have_attribute("data-test-connection-state", "CONNECTED")
    with driving.listening(command, port, {}):
        expect(connection).to_have_attribute("data-test-connection-state", "CONNECTED", timeout=90_000)
        page.wait_for_timeout(1000)
        settled(page)
        assert downloaded_rows(page) == before != []


def test_uploads_add_up_across_pages_and_each_can_be_removed(server, visit):
    page = visit(f"{server}/runs")
    upload(page, RESULTS)
    says(page, "on Private Card")
    follow(page, "My device")
    says(page, "is not tuned")
    assert "upload=mine.zip" in copied_link(page)
    follow(page, "Runs")
    says(page, "Upload your own results")
    upload(page, OTHER_RESULTS, "other.zip")
    says(page, "on Second Card")
    says(page, "on Private Card")
    page.get_by_role("button", name="Remove").first.click()
    lacks(page, "Second Card")
    says(page, "on Private Card")
    lacks(page, "not here")


def test_two_runs_in_one_zip_are_listed_apart(server, visit):
    page = visit(f"{server}/runs")
    upload(page, zipped({f"{day}/a.json": tuner_file([({"WGS1": 64}, ms)]) for day, ms in [("mon", 1), ("tue", 2)]}))
    expect(page.get_by_role("button", name="Remove")).to_have_count(2)


def test_a_damaged_uploads_error_stays_and_no_example_answers_for_it(server, visit):
    page = visit(f"{server}/runs?view=ready")
    upload(page, RESULTS[:-30])
    says(page, "mine.zip")
    choose(page, "CLBlast version", "1.6.3")
    expect(page).to_have_url(f"{server}/runs?view=ready&version=1.6.3")
    says(page, "mine.zip")
    lacks(page, "Ready to submit")
    page.get_by_role("button", name="Dismiss").click()
    says(page, "This is an example")


@pytest.mark.parametrize("text", [PATCH, LONG_PATCH], ids=["short", "long"])
def test_a_pasted_patch_survives_a_page_switch_and_a_reload(server, visit, text):
    page = visit(f"{server}/review")
    paste(page, text)
    says(page, "Rocket Two")
    follow(page, "Explore")
    says(page, "173 devices")
    follow(page, "Patch review")
    says(page, "Rocket Two")
    page.reload()
    says(page, "Rocket Two")
    lacks(page, "not here")
    says(visit(copied_link(page)), "Rocket Two" if text is PATCH else "made with an upload that is not here")


@pytest.mark.parametrize("text", [PATCH, LONG_PATCH], ids=["short", "long"])
def test_a_pasted_patch_survives_a_reload_on_another_page_until_it_is_removed(server, visit, text):
    def reload_elsewhere(kept):
        page.wait_for_function(f"Boolean(sessionStorage['tunescope link of the last patch']) === {kept}")
        follow(page, "SQL")
        says(page, "Start from an example")
        page.reload()
        follow(page, "Patch review")

    page = visit(f"{server}/review")
    paste(page, text)
    says(page, "Rocket Two")
    reload_elsewhere("true")
    says(page, "Rocket Two")
    page.get_by_role("button", name="Remove it").click()
    says(page, "This is an example")
    reload_elsewhere("false")
    says(page, "This is an example")


def test_the_example_cards_go_when_the_user_enters_their_own_but_compared_ones_stay(server, visit):
    page = visit(f"{server}/changes?view=cards")
    says(page, "of 3 cards")
    type_and_enter(page, "Our cards", "Tesla T4")
    says(page, "Tesla T4 [SM7.5]")
    lacks(page, "5070")
    page = visit(f"{server}/compare")
    choose(page, "Add another", "Tesla T4")
    expect(page.locator(".ts-legend").first.locator("span")).to_have_count(3)


def test_copy_link_copies_all_of_the_state(server, visit):
    page = visit(f"{server}/device?device=Tesla+T4&m=77&view=faster")
    assert "m=77" in copied_link(page)
    page = visit(f"{server}/device?device=Tesla+T4")
    page.get_by_role("spinbutton", name="k", exact=True).fill("333")
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator(".ts-share code")).to_contain_text("k=333")
    assert page.evaluate("navigator.clipboard.readText()") == page.locator(".ts-share code").inner_text()


@pytest.mark.parametrize(
    ("label", "typed", "query"),
    [("Kernel", "Xgemm", "kernel=Xgemm"), ("Kernel", "xgemv", "kernel=Xgemv"), ("Precision", "single", "precision=32")],
)
def test_typing_a_value_and_enter_picks_just_that(server, visit, label, typed, query):
    page = visit(server)
    type_and_enter(page, label, typed)
    expect(page).to_have_url(f"{server}/?{query}")


def test_search_ignores_spaces(server, visit):
    says(visit(f"{server}/?search=rtx2070"), "on 3 devices")


def test_the_theme_survives_a_reload_on_another_page(server, visit):
    page = visit(server)
    page.get_by_test_id("stMainMenu").get_by_role("button").click()
    page.get_by_role("menuitemradio", name="Dark").click()
    page.keyboard.press("Escape")
    follow(page, "Compare")
    says(page, "Borrow from")
    page.reload()
    settled(page)
    expect(page.get_by_test_id("stApp")).to_have_css("color-scheme", "dark")


def test_the_details_show_the_device_that_was_typed(server, visit):
    page = visit(f"{server}/device")
    type_and_enter(page, "Find a device", "RX 6800")
    says(page, "gfx1030")
    choose(page, "BLAS routine", "GEMV")
    expect(page).to_have_url(f"{server}/device?device=RX+6800&routine=GEMV")
    settled(page)
    page.get_by_role("button", name="Correct the details").click()
    expect(page.get_by_role("combobox", name="Device type")).to_have_value("GPU")
    page.wait_for_timeout(500)
    settled(page)
    choose(page, "Architecture", "gfx1100")
    says(page, "gets the gfx1100 defaults")
