from playwright.sync_api import expect

from benchmarks import driving
from benchmarks.driving import choose
from tests.browser.conftest import click_in_chart, copied_link, download, downloaded_rows, follow, says, type_and_enter
from tests.conftest import answer
from tests.devices.test_lookup import AMD_CLINFO


def test_filter_then_follow_the_link_on_a_fresh_server_and_download(server, visit, tmp_path):
    page = visit(server)
    choose(page, "Vendor", "AMD")
    says(page, "39 devices")
    choose(page, "Precision", "double (64)")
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
    says(page, "RTX 2070 SUPER (desktop): its own entry, 64% slower")
    says(page, "RTX 2070 Super (laptop): its own entry, 14% slower")
    says(page, "in single precision 44% faster")
    rows = downloaded_rows(page)
    assert (rows[0]["NVIDIA GeForce RTX 2070 SUPER"], rows[0]["NVIDIA GeForce RTX 2070 Super"]) == ("16", "32")


def test_a_page_comes_back_as_it_was_left_and_the_version_goes_along(server, visit):
    page = visit(f"{server}/explore?version=1.6.3&view=space")
    says(page, "the typical values of each vendor")
    follow(page, "SQL")
    expect(page).to_have_url(f"{server}/sql?version=1.6.3")
    says(page, "Start from an example")
    follow(page, "Explore")
    expect(page).to_have_url(f"{server}/?version=1.6.3&view=space")


def test_the_back_button_undoes_a_filter(server, visit):
    page = visit(server)
    choose(page, "Vendor", "Apple")
    says(page, "2 devices")
    page.go_back()
    says(page, "173 devices")


def test_a_row_of_the_outliers_opens_beside_the_list_and_is_marked(server, visit):
    page = visit(f"{server}/outliers?view=ranked&show=defaults&kernel=Xgemm&precision=32")
    follow(page, "NVIDIA SM7.5 default")
    says(page, "NVIDIA SM7.5 default · Large matrix multiply (Xgemm), single")
    expect(page.locator("tr.chosen")).to_contain_text("NVIDIA SM7.5 default")
    expect(page.locator(".st-key-details .js-plotly-plot")).to_be_in_viewport()
    follow(page, "Explore this kernel")
    says(page, "231 entries")


def test_a_click_on_a_bar_shows_its_parameters_on_the_first_screen(server, visit):
    page = visit(f"{server}/compare")
    expect(page.locator("td.strong").first).to_be_in_viewport()
    click_in_chart(page, ".trace:last-child .point:nth-child(9) path")
    expect(page).to_have_url(f"{server}/compare?table=Xdot+32")
    expect(page.locator("tr", has_text="WGS1")).to_be_in_viewport()
    choose(page, "Kernel", "Outer product (Xger)")
    says(page, "Outer product (Xger), single")
    expect(page.get_by_test_id("stMain")).not_to_contain_text("Part of this link")


def test_a_click_on_an_outlier_chooses_it_and_gives_its_patch(server, visit):
    page = visit(f"{server}/outliers?view=slow&kernel=Transpose")
    click_in_chart(page, ".scatterlayer .point")
    page.wait_for_url("**entry=Transpose*")
    says(page, "NVIDIA SM7.5 default · Matrix transpose (Transpose), single")
    patch = download(page, "Download a patch for this entry").decode()
    assert patch.startswith("Replace 1 entry") and patch.count("diff --git") == 1


def test_a_click_low_in_a_list_keeps_its_place_and_the_details_in_view(server, visit):
    page = visit(f"{server}/outliers")
    sheet = page.locator(".ts-sheet").first
    link = sheet.locator("td a").nth(25)
    link.scroll_into_view_if_needed()
    before, name = sheet.evaluate("sheet => sheet.scrollTop"), link.inner_text()
    link.click()
    expect(page.locator(".st-key-details")).to_contain_text(name)
    expect(sheet.locator("tr").nth(26)).to_have_class("chosen")
    assert sheet.evaluate("sheet => sheet.scrollTop") == before > 0
    expect(page.get_by_role("button", name="Download a patch for this entry")).to_be_in_viewport()


def test_the_first_page_takes_a_card(server, visit):
    page = visit(server)
    page.get_by_role("textbox", name="Is your card tuned?").fill("RX 6800")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{server}/device?device=RX+6800")
    says(page, "gfx1030")


def test_a_pasted_device_goes_along_to_the_upgrade(server, visit):
    page = visit(f"{server}/device")
    page.get_by_role("button", name="Paste clinfo").click()
    page.get_by_role("textbox", name="Output of clinfo").fill(AMD_CLINFO)
    page.get_by_role("button", name="Read it").click()
    says(page, "of 64 tables")
    follow(page, "Changes")
    page.get_by_text("If I upgrade", exact=True).first.click()
    says(page, "From 1.6.3 to 1.7.0, AMD Radeon R9 Fury X gets the same parameters")
    page.get_by_role("button", name="Correct the details").click()
    expect(page.get_by_role("textbox", name="Name")).to_have_value("AMD Radeon R9 Fury X")


def test_a_device_in_a_long_table_opens(server, visit):
    page = visit(f"{server}/?vendor=AMD&architecture=Ellesmere")
    follow(page, "AMD Radeon RX 480")
    says(page, "AMD Radeon RX 480 is tuned")
    page.go_back()
    expect(page).to_have_url(f"{server}/?vendor=AMD&architecture=Ellesmere")
    says(page, "these filters leave")


def test_a_charts_text_takes_the_colour_of_either_theme(server, visit):
    colours = set()
    for scheme in ("light", "dark"):
        page = visit(server, color_scheme=scheme)
        colour = page.locator("h1").evaluate("title => getComputedStyle(title).color")
        expect(page.locator(".ytick text").first).to_have_css("fill", colour)
        colours.add(colour)
    assert len(colours) == 2


def test_a_card_that_is_typed_joins_the_link_under_its_known_name(server, visit):
    page = visit(f"{server}/changes?view=cards&card=T4")
    field = page.get_by_role("combobox", name="Our cards")
    field.fill("Intel Arc A770")
    field.press("Enter")
    says(page, "1 of 2 cards gets 21 changes")
    page.keyboard.press("Escape")
    says(visit(copied_link(page)), "1 of 2 cards gets")


def test_enter_in_a_search_box_keeps_what_was_typed(server, visit):
    page = visit(f"{server}/device")
    type_and_enter(page, "Find a device", "AMD Radeon RX 6800")
    says(page, "AMD Radeon RX 6800 is not tuned in CLBlast 1.7.0, and gets the gfx1030 defaults.")
    page = visit(f"{server}/changes?view=cards&card=H100")
    type_and_enter(page, "Our cards", "Apple M2")
    says(page, "Did you mean Apple M2 Max?")
    page = visit(f"{server}/compare?device=Tesla+T4")
    type_and_enter(page, "Borrow from", "Radeon RX 7900 XT")
    says(page, "1.7.0 does not list Radeon RX 7900 XT,")
    page = visit(f"{server}/changes?view=timeline")
    type_and_enter(page, "Device", "AMD Radeon RX 9070")
    says(page, "lists AMD Radeon RX 9070,")


def test_compare_keeps_its_rarer_views_behind_one_button(server, visit):
    page = visit(f"{server}/compare")
    page.get_by_role("radio", name="More").click()
    follow(page, "Hardware")
    says(page, "NVPTX")
    expect(page.get_by_role("radio", name="More")).to_be_checked()


def test_compare_takes_an_unlisted_card_in_place_of_its_example_and_back_restores_that(server, visit):
    page = visit(f"{server}/compare")
    own, other = (page.get_by_role("combobox", name=name) for name in ("Your card", "Borrow from"))
    type_and_enter(page, "Your card", "Radeon RX 7900 XT")
    says(page, "1.7.0 does not list Radeon RX 7900 XT,")
    expect(other).to_have_value("Radeon RX 7900 XTX")
    page.get_by_role("button", name="Clear value").last.click()
    says(page, "Add another device above")
    page.go_back()
    page.go_back()
    says(page, "This example has")
    expect(own).to_have_value("NVIDIA GeForce RTX 2070 SUPER (desktop)")
