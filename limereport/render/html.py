"""The report as HTML: a page for the screen or for the PDF, or a fragment for another page."""

from typing import Any, Literal

from limereport.render.environment import render_template
from limereport.render.logo import read_logo
from limereport.render.view import View


def render_html(view: View, medium: Literal["screen", "print"] = "screen") -> str:
    return render_view("report.html.j2", view, medium=medium)


def render_fragment(view: View) -> str:
    return render_view("fragment.html.j2", view, medium="screen")


def render_view(template: str, view: View, **context: Any) -> str:
    """With the names that every template of the report may use."""
    results, document = view.results, view.document
    return render_template(
        template,
        document.templates,
        view=view,
        results=results,
        document=document,
        settings=results.settings,
        subject=results.subject,
        noun=results.subject.wording.component,
        logo=read_logo(document.logo) if document.logo else None,
        **context,
    )
