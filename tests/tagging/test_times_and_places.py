from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppfm import InputError
from ppfm.tagging.times_and_places import parse_places, parse_times


def parse(*cells, dayfirst=None):
    return parse_times(pd.Series(cells), "t.csv", dayfirst).tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("2010-11-28 22:29:00", "2010-11-28T22:29", "2010-11-28T22:29:00.000Z"),
        *("2010-11-29T00:29:00+02:00", "2010-11-28 22:29:00 UTC", "2010-11-28 23:29 +0100"),
        *("2010/11/28 22:29", "2010:11:28 22:29:00", "20101128T222900Z"),
        "Sun 2010-11-28 22:29",
        *("28/11/2010 22:29", "11/28/2010 10:29 PM", "28.11.10 22:29", "28-11-2010 22h29"),
        *("28 Nov 2010 22:29", "November 28, 2010 at 10:29\u202fpm", "28-NOV-10 22:29"),
        *("28th November 2010 22:29", "Sun, 28 Nov 2010 22:29:00 GMT"),
        *("Sun Nov 28 22:29:00 +0000 2010", "Sun Nov 28 2010 23:29:00 GMT+0100"),
        *("1290983340", "1290983340000", "1290983340000000", "1290983340000000000"),
        *(
            "1290983340.0",
            "20101128222900",
            "40510.936806",
        ),
        *(1290983340, 1290983340000.0, datetime(2010, 11, 28, 22, 29)),
        pd.Timestamp("2010-11-28 17:29", tz="America/New_York"),
    ],
)
def test_spellings_of_one_moment(cell):
    assert parse(cell) == [datetime(2010, 11, 28, 22, 29)]


@given(
    st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%d %X", "%d/%m/%Y %X", "%m/%d/%y %I:%M:%S %p", "%d %B %Y %X"]),
)
def test_what_strftime_writes_comes_back(moments, form):
    moments = [moment.replace(microsecond=0) for moment in [*moments, datetime(2001, 1, 31)]]
    assert parse(*(moment.strftime(form) for moment in moments)) == moments


@pytest.mark.parametrize("cell", ["2010", "201001", "20100101", "201001010000", "20100101000000"])
def test_a_date_without_separators_is_not_an_epoch_number(cell):
    assert parse(cell) == [datetime(2010, 1, 1)]


def test_such_a_date_may_end_in_its_year():
    days = [datetime(2024, 2, 13), datetime(2024, 2, 1)]
    assert parse("13022024", "01022024") == parse(2132024, 2012024) == days
    with pytest.raises(InputError, match="01/02/2024"):
        parse("01022024")


def test_spellings_can_be_mixed():
    times = parse("2010-11-28", "1290902400", "1290902400000", "Nov 28, 2010", "28/11/2010")
    assert times == [datetime(2010, 11, 28)] * 5


@pytest.mark.parametrize(
    "cell",
    [
        *("1934-00-01", "2011-02-29", "2011/13/05", "0000-00-00 00:00:00", "2011-01-01 25:00"),
        *("31/02/2011", "99/99/2011", "9999-12-31", "0001-01-01", "0", "-1", "1e400", "soon"),
        *("1970-01-01 00:00:00", "31 Feb 2011", "13/14/2011", "now", "today"),
    ],
)
def test_impossible_times_are_missing_and_counted(cell, caplog):
    assert parse(cell, "2011-01-02") == [None, datetime(2011, 1, 2)]
    assert "1 of 2 rows has an impossible time" in caplog.text


def test_blanks_are_missing_but_not_impossible(caplog):
    assert (parse("", "N/A", None, "NULL"), caplog.text) == ([None] * 4, "")


@pytest.mark.parametrize("dayfirst", [True, False])
def test_a_date_against_the_given_order_is_impossible(dayfirst, caplog):
    times = parse("02/13/2024", "13/02/2024", "2024-01-05", dayfirst=dayfirst)
    assert times[:2] == [None, datetime(2024, 2, 13)][:: 1 if dayfirst else -1]
    assert "1 of 3 rows has an impossible time" in caplog.text


def test_another_date_or_the_caller_settles_day_and_month():
    assert parse("01/02/2024", "13/02/2024")[0] == datetime(2024, 2, 1)
    assert parse("01/02/2024", "02/13/2024")[0] == datetime(2024, 1, 2)
    assert parse("01/02/2024", dayfirst=True) == [datetime(2024, 2, 1)]
    assert parse("01/02/2024", dayfirst=False) == [datetime(2024, 1, 2)]
    assert parse("2024/2/3 1:00 AM", "13/02/2024")[0] == datetime(2024, 2, 3, 1)
    assert parse("02/02/2024") == [datetime(2024, 2, 2)]


@pytest.mark.parametrize("cell", ["1st/2/2024", "1,2,2024", "on 1/2/2024", "10pm 1/2/2024"])
def test_the_order_holds_for_any_spelling(cell):
    assert parse(cell, "13/02/2024")[0].month == parse(cell, dayfirst=True)[0].month == 2


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["", "03/03/2024", "01/02/2024"], "'01/02/2024' may start with the day or the month"),
        (["1st/2/2024"], "may start with"),
        (["01/02/2024", "45/02/2024"], "may start with"),
        (["13/02/2024", "02/13/2024"], "'13/02/2024' starts with the day, but '02/13/2024'"),
        (["13/02/2024", "02/13/2024", "01/02/2024"], "starts with the day, but"),
        (["1.29098E+12"], "write times as"),
        (["12:30", "14:00"], "write times as"),
        (["2010-11-28 22:29 CST"], "write times as"),
        (["3. April 2024", "4. Mai 2024", "3. Oktober 2024"], "not '4. Mai 2024'"),
    ],
)
def test_what_cannot_be_known_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        parse(*cells)


def places(latitudes, longitudes):
    return parse_places(pd.Series(latitudes), pd.Series(longitudes), "t.csv")


@pytest.mark.parametrize(
    "cell",
    [-33.51, "-33.51", "-33,51", "-3.351e1"],
)
def test_spellings_of_one_latitude(cell):
    assert places([cell], ["151"])[0] == pytest.approx([-33.51])


def test_an_impossible_place_loses_both_coordinates(caplog):
    north, east = places(
        ["91", "5", "0", "5", "inf", "", "n/a", "0", "-90"],
        ["5", "-181", "0", "", "5", "", "", "5", "180"],
    )
    assert "5 of 9 rows have an impossible place" in caplog.text
    np.testing.assert_equal(north, [np.nan] * 7 + [0, -90])
    np.testing.assert_equal(east, [np.nan] * 7 + [5, 180])


def test_a_column_of_words_is_refused():
    with pytest.raises(InputError, match="not 'Paris'"):
        places(["1", "2"], ["", "Paris"])


@pytest.mark.parametrize("cell", ["28 11 70", "28 Nov 70", "Nov 28, 70", "Sat, 28th Nov 70 00:00"])
def test_a_two_digit_year_is_from_1969_to_2068(cell):
    assert parse(cell) == [datetime(1970, 11, 28)]


def test_a_weekday_does_not_hide_the_order_of_day_and_month():
    assert parse("Thu 01/02/2024", "Tue 13/02/2024")[0] == datetime(2024, 2, 1)


def test_an_offset_holds_for_its_own_cell_only():
    assert [time.hour for time in parse("2010-11-28T22:29+02:00", "2010-11-28T22:29")] == [20, 22]
