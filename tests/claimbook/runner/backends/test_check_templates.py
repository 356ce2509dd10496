import pytest

from claimbook.services.authoring.check_templates import CHECK_TEMPLATES


@pytest.mark.parametrize("check_type", CHECK_TEMPLATES)
def test_template_is_found_and_is_an_error_until_filled_in(project, request, check_type):
    if check_type == "r":
        request.getfixturevalue("r_interpreter")
    template = CHECK_TEMPLATES[check_type]
    check_id = template.check_id.format(stem="fit")
    source = template.render_source(project.add_claim(check_id), "The slope is 2")
    project.write(f"checks/{template.file_name.format(stem='fit')}", source.encode())
    assert list(project.verify()) == [check_id]
    assert project.get_verdicts() == {check_id: "error"}
    assert "has not been written yet" in project.get_private_output(check_id)
