"""Headers of several rows, as surveys and spreadsheets have them."""

import io

import pandas as pd
import pytest

from acdl import read_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ANSWERS = "".join(f"{i * i % 7},{'xy'[i % 2]},{'pq'[i % 3 % 2]}\n" for i in range(24))
TICKS = "".join(f"{i % 5},{'Maps' * (i % 2)},{'Films' * (i % 3 % 2)},{i % 2}\n" for i in range(24))
SURVEYS = {
    "two rows": ("Age,Way,Member\n,Response,Response\n" + ANSWERS, 2, ["Age", "Way"]),
    "below a title": (
        "Poll,,\n\nAge,Way,Member\n,Response,Response\n" + ANSWERS,
        2,
        ["Age", "Way"],
    ),
    "three rows": ("Q1,Q2,Member\nAge?,Way?,Member?\nid1,id2,id3\n" + ANSWERS, 3, ["Q1", "Q2"]),
    "unanswered": ("Age,Way,Member\n,,Response\n,,p\n" + ANSWERS[6:], 2, ["Age", "Way"]),
    "ticks": (
        "Age,Loans,,Member\n,Maps,Films,Response\n" + TICKS,
        2,
        ["Age", "Loans", "Loans Films"],
    ),
}


def write(folder, text, suffix="csv"):
    path = folder / f"data.{suffix}"
    if suffix == "csv":
        path.write_text(text)
    else:
        pd.read_csv(io.StringIO(text), header=None).to_excel(path, header=False, index=False)
    return path


@pytest.mark.parametrize("survey", SURVEYS)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_further_rows_of_a_header_need_the_flag(survey, suffix, tmp_path):
    text, n_rows, columns = SURVEYS[survey]
    path = write(tmp_path, text, suffix)
    with pytest.raises(ValueError, match="--header-rows 2"):
        read_data(path, "Member")
    with pytest.warns(UserWarning, match="for a further row of the header"):
        data = read_data(path, "Member", header_rows=n_rows)
    assert (data.columns.tolist(), len(data.y), len(set(data.y))) == (columns, 24, 2)


def test_the_label_may_be_named_in_the_lower_row(tmp_path):
    path = write(tmp_path, "Sepal,Petal,\nsize,size,kind\n" + ANSWERS)
    data = read_data(path, "kind", header_rows=2)
    assert (data.columns.tolist(), len(data.y)) == (["Sepal size", "Petal size"], 24)


def test_too_few_rows_of_a_header_are_mentioned(tmp_path):
    path = write(tmp_path, "Age,Way,Member\n,Way?,Member?\n,id2,id3\n" + ANSWERS)
    with pytest.warns(UserWarning, match="looks like a part of it: '', 'id2', 'id3'"):
        read_data(path, "Member", header_rows=2)


def test_any_units_are_passed_over_in_a_row_with_no_label(tmp_path):
    with pytest.warns(UserWarning, match="a row of units .*'knots'"):
        assert len(read_data(write(tmp_path, "a,b,y\nknots,,-\n" + ANSWERS), "y").y) == 24


def test_a_rare_first_row_is_data(tmp_path):
    assert len(read_data(write(tmp_path, "a,b,y\n1,x,rare\n" + ANSWERS), "y").y) == 25
    path = write(tmp_path, "a,b,y\n1,odd,rare\n" + ANSWERS)
    assert len(read_data(path, "y", header_rows=1).y) == 25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header_rows": 0}, "at least 1"),
        ({"header_rows": 2, "header": False}, "not both"),
        ({"header_rows": 99}, "no rows below its header"),
    ],
)
def test_an_impossible_header_is_refused(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_data(write(tmp_path, "a,b,y\n" + ANSWERS), "y", **options)


def test_predict_gives_no_prediction_for_a_row_of_the_header(acdl, here):
    write(here, SURVEYS["ticks"][0])
    acdl("fit data.csv --label Member --header-rows 2 --method logistic -o model.acdl")
    with pytest.raises(SystemExit, match="--header-rows 2"):
        acdl("predict model.acdl data.csv -o out.csv")
    assert "100.0% of 24" in acdl("predict model.acdl data.csv --header-rows 2 -o out.csv")
