"""The report as one HTML page, for the screen or for printing to PDF."""

from typing import Literal

from limereport.render.environment import render_template
from limereport.render.view import View


def render_html(view: View, medium: Literal["screen", "print"] = "screen") -> str:
    results = view.results
    return render_template(
        "report.html.j2",
        view.document.templates,
        view=view,
        results=results,
        document=view.document,
        settings=results.settings,
        subject=results.subject,
        noun=results.subject.wording.component,
        medium=medium,
        logo=None,
    )
