from playwright.sync_api import expect

from benchmarks import driving
from benchmarks.driving import choose
from tests.browser.conftest import click_cell, copied_link, downloaded_rows, says, type_and_enter
from tests.conftest import answer
from tests.devices.test_lookup import AMD_CLINFO


def test_filter_then_follow_the_link_on_a_fresh_server_and_download(server, visit, tmp_path):
    page = visit(server)
    choose(page, "Vendor", "AMD")
    says(page, "39 devices")
    choose(page, "Precision", "64 (double)")
    expected = answer("rows", "--vendor", "AMD", "--precision", "64")
    says(page, f"leave {len(expected)} entries")
    assert page.url.endswith("?vendor=AMD&precision=64")
    link = copied_link(page)
    assert "version=1.7.0" in link
    with driving.streamlit(driving.APP, tmp_path / "fresh", cwd=tmp_path) as fresh:
        colleague = visit(link.replace(server, fresh.url))
        says(colleague, f"leave {len(expected)} entries")
        assert downloaded_rows(colleague) == expected


def test_a_deep_link_keeps_both_spellings_apart(server, visit):
    page = visit(copied_link(visit(f"{server}/compare?kernel=xgemm&precision=single")))
    says(page, "12 of 16 parameters")
    rows = downloaded_rows(page)
    assert (rows[0]["NVIDIA GeForce RTX 2070 SUPER"], rows[0]["NVIDIA GeForce RTX 2070 Super"]) == ("16", "32")


def test_a_page_comes_back_as_it_was_left_and_the_version_goes_along(server, visit):
    page = visit(f"{server}/explore?version=1.6.3&vendor=ARM")
    says(page, "In 1.6.3")
    page.get_by_role("link", name="Outliers").click()
    expect(page).to_have_url(f"{server}/outliers?version=1.6.3")
    says(page, "device entries")
    page.get_by_role("link", name="Explore").click()
    expect(page).to_have_url(f"{server}/?vendor=ARM&version=1.6.3")


def test_the_back_button_undoes_a_filter(server, visit):
    page = visit(server)
    choose(page, "Vendor", "Apple")
    says(page, "2 devices")
    page.go_back()
    says(page, "173 devices")


def test_a_row_opens_its_outlier_and_its_kernel(server, visit):
    page = visit(f"{server}/outliers?show=defaults&kernel=Xgemm&precision=32")
    click_cell(page, 28, 1, row_pixels=71)
    says(page, "NVIDIA SM7.5 default, Xgemm 32: GEMMK is 1")
    click_cell(page, 145, 1, row_pixels=71)
    says(page, "231 entries")


def test_back_after_a_click_on_a_device_restores_the_filters(server, visit):
    page = visit(f"{server}/outliers?vendor=AMD&precision=64")
    says(page, "of 506 device entries")
    click_cell(page, 330, 0, row_pixels=71)
    says(page, "has its own entry in")
    page.go_back()
    says(page, "of 506 device entries")


def test_a_pasted_device_goes_along_to_the_upgrade(server, visit):
    page = visit(f"{server}/device")
    page.get_by_role("button", name="Paste clinfo").click()
    page.get_by_role("textbox", name="Output of clinfo").fill(AMD_CLINFO)
    page.get_by_role("button", name="Read it").click()
    says(page, "of 64 tables")
    page.get_by_role("link", name="Changes").click()
    page.get_by_text("If I upgrade", exact=True).first.click()
    says(page, "From 1.6.3 to 1.7.0, AMD Radeon R9 Fury X gets the same parameters")
    expect(page.get_by_role("textbox", name="Name")).to_have_value("AMD Radeon R9 Fury X")


def test_a_device_in_a_long_table_opens(server, visit):
    page = visit(server)
    expect(page.get_by_test_id("glide-cell-5-1")).to_be_attached()
    click_cell(page, 540, 1)
    expect(page.get_by_role("textbox", name="Name")).to_have_value("AMD Radeon RX 480")


def test_a_charts_text_takes_the_colour_of_either_theme(server, visit):
    colours = set()
    for scheme in ("light", "dark"):
        page = visit(server, color_scheme=scheme)
        colour = page.locator("h1").evaluate("title => getComputedStyle(title).color")
        expect(page.locator(".xtick text").first).to_have_css("fill", colour)
        colours.add(colour)
    assert len(colours) == 2


def test_a_card_that_is_typed_joins_the_link_under_its_known_name(server, visit):
    page = visit(f"{server}/changes?view=cards&card=T4")
    field = page.get_by_role("combobox", name="Our cards")
    field.fill("Intel Arc A770")
    field.press("Enter")
    says(page, "Intel(R) Arc(TM) A770 Graphics in 21 tables")
    page.keyboard.press("Escape")
    says(visit(copied_link(page)), "change on 1 of 2 cards")


def test_enter_in_a_search_box_keeps_what_was_typed(server, visit):
    page = visit(f"{server}/device")
    type_and_enter(page, "Find a device", "AMD Radeon RX 6800")
    says(page, "Not tuned. AMD Radeon RX 6800 has no entry")
    page = visit(f"{server}/changes?view=cards&card=H100")
    type_and_enter(page, "Our cards", "Apple M2")
    says(page, "Did you mean Apple M2 Max?")
    page = visit(f"{server}/compare?device=Tesla+T4")
    type_and_enter(page, "Devices or defaults", "Radeon RX 7900 XT")
    says(page, "1.7.0 does not list Radeon RX 7900 XT.")
    page = visit(f"{server}/changes?view=timeline")
    type_and_enter(page, "Device", "AMD Radeon RX 9070")
    says(page, "lists AMD Radeon RX 9070.")
