from plumewatch_export.reports.kit import Report

HOSTILE = "<script>alert('$x_$')</script>"


def build():
    report = Report(HOSTILE, HOSTILE)
    for add in (report.heading, report.paragraph, report.code):
        add(HOSTILE)
    report.table([HOSTILE, "error"], [[HOSTILE, 1 / 3]])
    with report.chart(HOSTILE) as figure:
        figure.subplots().set_title(HOSTILE)
    return report.html()


def test_users_text_stays_text_even_in_a_chart():
    page = build()
    assert "<script" not in page
    assert page.count("&lt;script&gt;alert(") >= 10
    assert "<td>0.3333</td>" in page


def test_the_same_content_gives_the_same_file():
    assert build() == build()
