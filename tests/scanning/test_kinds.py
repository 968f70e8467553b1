"""Each kind of rule finds its error, and leaves honest rows alone."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from tests.scanning.claims import PRICES, claims, dirty, flagged, scanned

N = 400


@pytest.fixture
def found(con):
    """Scan some columns beside a key, and give the flagged cells by row number."""

    def scan(**columns):
        frame = pd.DataFrame(columns)
        frame.insert(0, "row_id", range(len(frame)))
        scanned(con, frame, key="row_id")
        return {(int(key), column): each for (key, column), each in flagged(con).items()}

    return scan


def draw(values, n=N, seed=0, **options):
    return np.random.default_rng(seed).choice(values, n, **options).tolist()


def amounts(n=N, seed=0):
    return np.random.default_rng(seed).lognormal(5, 0.5, n).round(2).tolist()


def days(n=N, seed=0, form=None):
    each = [dt.date(2023, 1, 1) + dt.timedelta(x) for x in draw(range(365), n, seed)]
    return [x.strftime(form) for x in each] if form else each


@pytest.mark.parametrize("seed", range(3))
def test_a_clean_table_is_silent(con, seed):
    assert scanned(con, claims(seed=seed)).findings == 0


def test_one_error_of_each_kind_is_found_and_nothing_else(con):
    frame, expected = dirty()
    scanned(con, frame)
    assert {cell: each for cell, each in flagged(con).items() if cell[1]} == expected


def test_a_note_names_the_cells_and_the_evidence(con):
    frame = claims()
    frame.loc[7, ["admitted", "discharged"]] = dt.date(2022, 3, 9), dt.date(2022, 3, 2)
    scanned(con, frame)
    assert con.sql("SELECT note FROM t_findings WHERE dq_flag").fetchall() == [
        ("discharged 2022-03-02 is before admitted 2022-03-09. In 99.9% of rows it is not",)
    ]


def test_cells_that_will_not_convert(found):
    cells = [f"{x:.2f}" for x in amounts()]
    cells[:6] = "N/A", "12,5", "$150.25", "140 USD", "see note", "9999999"
    assert found(amount=cells) == {
        (0, "amount"): ("placeholder", ""),
        (1, "amount"): ("type", "12.5"),
        (2, "amount"): ("stray unit", "150.25"),
        (3, "amount"): ("stray unit", "140"),
        (4, "amount"): ("type", None),
        (5, "amount"): ("placeholder", ""),
    }


def test_a_date_in_another_format_gets_the_columns_own(found):
    cells = days(form="%d/%m/%Y")
    cells[:3] = "2023-04-05", "12/25/2023", "31/02/2023"
    assert found(served=cells) == {
        (0, "served"): ("type", "05/04/2023"),
        (1, "served"): ("type", "25/12/2023"),
        (2, "served"): ("type", None),
    }


def test_dates_are_ambiguous_only_if_nothing_settles_them(found):
    cells = ["01/02/2023", "03/03/2023", "04/11/2023"] * 20
    assert set(found(served=cells)) == {(i, "served") for i in range(60) if i % 3 != 1}
    assert found(served=cells, billed_on=days(60, form="%d/%m/%Y")) == {}


def test_units_are_flagged_if_people_typed_them(found):
    sizes = draw(["12", "16", "24"])
    assert found(size=[f"{x} oz" for x in sizes]) == {}
    typed = [x + unit for x, unit in zip(sizes, draw([" oz", " oz.", " OZ"], seed=1), strict=True)]
    assert found(size=typed) == {(i, "size"): ("stray unit", x) for i, x in enumerate(sizes)}


def test_a_sentinel_in_a_count_is_a_placeholder_and_a_convention_is_none(found):
    counts = [98, 96, *draw(range(5), N - 2, p=[0.6, 0.2, 0.1, 0.05, 0.05])]
    ended = [dt.date(9999, 12, 31) if i % 2 else x for i, x in enumerate(days())]
    assert found(late_count=counts, ended=ended, delay_months=draw([-2, -1, 0, 1, 2, 3])) == {
        (0, "late_count"): ("placeholder", ""),
        (1, "late_count"): ("placeholder", ""),
    }


def test_garbled_text_is_restored(found):
    cells = ["CafÃ© Royal", "Z\ufffdrich", *draw(["Café Royal", "Zürich", "São Paulo", "ÅRE"], N - 2)]
    assert found(place=cells) == {
        (0, "place"): ("garbled text", "Café Royal"),
        (1, "place"): ("garbled text", None),
    }


def test_codes_that_a_spreadsheet_converted(found):
    cells = ["Mar-22", "1.23457E+15", *(f"{x}-{x * 7 % 90}" for x in draw(range(13, 900), N - 2))]
    assert found(part_code=cells) == {(i, "part_code"): ("spreadsheet", None) for i in (0, 1)}


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        (["US", "DE", "FR"], "UK"),
        (["Type 1 diabetes", "Asthma"], "Type 2 diabetes"),
        (["Male patient", "Child"], "Female patient"),
        (["Hepatitis B", "Influenza"], "Hepatitis C"),
        (["Stage II", "Benign"], "Stage III"),
        (["BBB", "AA", "CCC"], "BBB-"),
    ],
)
def test_honest_neighbours_are_no_misspellings(found, common, rare):
    assert found(label=[rare, *draw(common, 90)]) == {}


def test_a_variant_with_a_group_of_its_own_is_spared(found):
    places = {"Marion": "OH", "Dayton": "TN", "Austin": "TX", "Denver": "CO", "Boston": "MA"}
    towns = draw(list(places))
    states = [places[x] for x in towns]
    assert found(
        town=["Marlon", "Marlon", "Marlon", "Denvre", *towns], state=["AL"] * 3 + ["CO", *states]
    ) == {(3, "town"): ("spelling", "Denver")}


def test_a_rare_name_is_respelt_only_in_a_table_with_many_slips(found):
    streets = ["Mayfair", "Lakeside", "Halsted", "Ashland", "Kedzie", "Western"]
    names = ["Pilsen Cmmons", *(f"{x} Commons" for x in streets), *draw(["Oak Towers", "Elm Court"], 193)]
    towns = draw(["Springfield", "Sacramento", "Minneapolis"], 200)
    assert found(building=names, town=towns) == {}
    towns[-10:] = [x[: 1 + i % 8] + x[2 + i % 8 :] for i, x in enumerate(towns[-10:])]
    assert found(building=names, town=towns)[0, "building"] == ("spelling", "Pilsen Commons")


def test_a_value_typed_into_the_cell_before(found):
    places = {"Dallas": "TX", "San Diego": "CA", "Boise": "ID"}
    towns = draw(list(places))
    assert found(
        town=["Dallas TX", "San Diego, CA", *towns], state=[None, None, *map(places.get, towns)]
    ) == {
        (0, "town"): ("misplaced value", "Dallas"),
        (0, "state"): ("misplaced value", "TX"),
        (1, "town"): ("misplaced value", "San Diego"),
        (1, "state"): ("misplaced value", "CA"),
    }


def test_a_long_tail_is_honest_and_wild_amounts_do_not_hide_each_other(found):
    cells = np.random.default_rng(1).lognormal(8, 1, 5000).round(2)
    assert found(amount=cells) == {}
    cells[:30] = np.linspace(2e6, 9e6, 30)
    cells[30] = -2500
    assert found(amount=cells) == {(i, "amount"): ("range", None) for i in range(31)}


def test_a_wrong_key_is_blamed_and_not_its_dependants(found):
    clinics = draw(range(30))
    columns = {
        "clinic_id": [f"K{100 + x}" for x in clinics],
        "region": [f"R{x % 7}" for x in clinics],
        "owner_type": [f"T{x % 4}" for x in clinics],
        "size_class": [f"S{x % 5}" for x in clinics],
    }
    columns["clinic_id"][0] = f"K{100 + (clinics[0] + 1) % 30}"
    assert set(found(**columns)) == {(0, "clinic_id")}


def test_exceptions_that_fit_the_rest_of_their_row_are_honest(found):
    doctors = np.array(draw(range(60), 3000))
    # One visit in fifty is in the other hospital of the doctor's town.
    hospitals = doctors // 3 ^ (np.arange(3000) % 50 == 0)
    columns = {
        "doctor_id": doctors + 5000,
        "hospital_code": hospitals + 100,
        "region_code": hospitals // 2 + 10,
    }
    assert found(**{name: [f"X{x}" for x in each] for name, each in columns.items()}) == {}


def test_one_payer_may_have_its_own_tariff(found):
    services, payers = draw(range(20), 1000), draw(["public", "private"], 1000, seed=1, p=[0.98, 0.02])
    tariffs = [f"T{100 + x + 50 * (payer == 'private')}" for x, payer in zip(services, payers, strict=True)]
    tariffs[0] = f"T{100 + (services[0] + 1) % 20}"
    cells = found(service_code=[f"S{100 + x}" for x in services], payer=payers, tariff_code=tariffs)
    assert {row for row, _ in cells} == {0}


@pytest.mark.parametrize("rows", [1, 8])
def test_a_wrong_code_is_told_from_its_description_by_the_amount(con, rows):
    frame = claims()[["claim_id", "service_code", "price"]]
    frame["service"] = ["Care " + chr(65 + list(PRICES).index(x)) * 4 for x in frame.service_code]
    wrong = frame.index[frame.service_code == "S100"][:rows]
    frame.loc[wrong, "service_code"] = "S233"
    scanned(con, frame)
    assert flagged(con) == {(key, "service_code"): ("dependency", "S100") for key in frame.claim_id[wrong]}


def test_people_may_share_a_birthday(found):
    members = np.array(draw(range(400), 2000))
    born, sex = np.array(days(400))[members], np.array(draw(["F", "M"], 400))[members]
    assert found(member_id=[f"M{5000 + x}" for x in members], dob=born, sex=sex) == {}


def test_a_value_that_changes_once_and_stays_is_no_mistake(found):
    loans, months = np.divmod(np.arange(2400), 12)
    rates = np.array(amounts(200))[loans] / 20 + (loans % 20 == 0) * (months > 1 + loans % 9)
    as_of = [dt.date(2025, 1 + x, 1) for x in months]
    assert found(loan_id=[f"L{1000 + x}" for x in loans], as_of=as_of, rate=rates.round(2)) == {}


def test_a_kind_of_row_that_breaks_rules_is_listed_and_not_flagged(con):
    frame = claims()
    frame.loc[:6, "status"], frame.loc[:6, "denial_reason"] = "reversed", None
    frame.loc[:6, ["billed", "paid", "owed", "quantity"]] *= -1
    assert scanned(con, frame).findings == 0
    assert con.sql("SELECT count(DISTINCT key) FROM t_findings").fetchall() == [(7,)]


def test_prices_that_end_in_nines_are_no_placeholders(found):
    prices = draw([4.99, 9.99, 19.99, 49.99, 99.99], p=[0.3, 0.3, 0.2, 0.15, 0.05])
    assert found(price=prices, total=np.round(np.array(prices) * draw([1, 2, 3], seed=1), 2)) == {}


def test_a_word_of_its_own_is_no_misspelling_and_a_repeated_slip_is(found):
    rare = ["Iceland", "Hepatology", "Daniela", "Cardiolgy"] * 4
    cells = found(label=[*rare, *draw(["Ireland", "Hematology", "Daniel", "Cardiology"])])
    assert cells == {(i, "label"): ("spelling", "Cardiology") for i in (3, 7, 11, 15)}


def test_a_broken_sum_blames_the_odd_term_and_suggests_only_what_is_sure(found):
    billed = np.array(amounts())
    fee, rest = (billed * 0.1).round(2), np.array(amounts(seed=1))
    paid = (billed - fee).round(2)
    fee[0] += 9
    assert found(billed=billed, fee=fee, paid=paid) == {(0, "fee"): ("product", None)}
    total = (billed + rest).round(2)
    total[0] += 9
    assert found(first_amount=billed, second_amount=rest, total=total) == {(0, "total"): ("sum", None)}


def test_last_years_date_is_blamed_and_not_its_partner(con):
    frame = claims()[["claim_id", "admitted", "discharged"]]
    frame.loc[0, "admitted"] -= dt.timedelta(365)
    scanned(con, frame)
    assert list(flagged(con)) == [("C100000", "admitted")]


def test_postcodes_that_lost_their_zeros(found):
    cells = found(zip=["2108"] * 20 + draw(["75201", "77002", "80202", "60601"], N - 20))
    assert cells == {(i, "zip"): ("spreadsheet", "02108") for i in range(20)}


def test_mistakes_in_several_rows_of_a_hundred_do_not_hide_each_other(found):
    loans = np.random.default_rng(0).lognormal(9, 0.8, 3000).round(2)
    instalments = (loans * np.random.default_rng(1).uniform(0.02, 0.04, 3000)).round(2)
    rates = np.random.default_rng(2).uniform(0.05, 0.2, 3000).round(4)
    instalments[:120] *= 100
    rates[200:260] /= 100
    rows = {row for row, _ in found(loan_amount=loans, instalment=instalments, rate=rates)}
    assert rows == {*range(120), *range(200, 260)}


def test_a_combination_that_occurs_once_among_honest_exceptions(found):
    rng = np.random.default_rng(0)
    regions = rng.integers(0, 40, 8000)
    # Each region reaches into the next state.
    states = regions // 2 + (rng.random(8000) < 0.15)
    states[:25], regions[:25] = np.arange(25) // 2 + 5, np.arange(25)
    cells = found(region=[f"R{100 + x}" for x in regions], state=[f"S{100 + x}" for x in states])
    assert cells == {(i, "state"): ("combination", None) for i in range(25)}


def test_providers_are_compared_with_their_peers(con):
    frame = claims()[["claim_id", "service_code", "price"]].rename(columns={"price": "paid"})
    frame["provider"] = [f"PRV{x}" for x in draw(range(100, 120), len(frame))]
    frame.loc[frame.provider == "PRV107", "paid"] *= 1.6
    assert "provider PRV107 stands out from its peers" in str(scanned(con, frame))
    assert con.sql("SELECT entity, measure FROM t_peers WHERE dq_flag").fetchall() == [("PRV107", "price")]


def test_careful_sources_outvote_many_careless_ones(found):
    rng, rows = np.random.default_rng(0), []
    for thing in range(60):
        truth = [f"{100 + x}" for x in rng.integers(0, 800, 4)]
        for source in "abcdefghijkl":
            cells = [x if source < "e" or rng.random() < 0.4 else f"{rng.integers(100, 900)}" for x in truth]
            rows.append([f"F{100 + thing}", source * 3, *cells, *truth])
    frame = pd.DataFrame(rows, columns=["flight", "source", *(f"code_{i}" for i in range(8))])
    wrong = {
        (i, f"code_{j}"): ("dependency", frame.iat[i, j + 6])
        for i, j in np.argwhere(frame.iloc[:, 2:6].to_numpy() != frame.iloc[:, 6:].to_numpy()).tolist()
    }
    assert found(**frame.iloc[:, :6]) == wrong


def test_a_sum_with_a_seldom_used_term_and_a_percentage(con, found):
    net, rate = np.array(amounts()), np.array(draw([5, 7.5, 19, 21]))
    tax = (net * rate / 100).round(2)
    fee = np.where(np.arange(N) % 25 == 1, np.array(amounts(seed=1)) / 10, 0).round(2)
    gross = (net + tax + fee).round(2)
    right, gross[0] = gross[0], gross[0] * 10
    assert found(net=net, tax_rate=rate, tax=tax, fee=fee, gross=gross) == {
        (0, "gross"): ("sum", f"{right:.2f}")
    }
    rules = con.sql("SELECT description FROM t_rules WHERE kind IN ('sum', 'product') ORDER BY 1").fetchall()
    assert rules == [("gross = net + tax + fee",), ("tax = net * tax_rate / 100",)]


def test_tax_at_one_rate(con, found):
    net = np.array(amounts())
    tax = (net * 0.19).round(2)
    tax[0] = round(net[0] * 0.16, 2)
    assert [row for row, _ in found(net=net, tax=tax, gross=(net + tax).round(2))] == [0]
    rules = con.sql("SELECT description FROM t_rules WHERE kind IN ('sum', 'product') ORDER BY 1").fetchall()
    assert {("gross = net + tax",), ("tax = net * 0.19",)} <= set(rules)


def test_unrelated_amounts_are_in_no_order(con, found):
    assert found(small_amount=amounts(3000), large_amount=np.array(amounts(3000, seed=1)) * 5) == {}
    assert con.sql("FROM t_rules WHERE kind = 'order'").fetchall() == []


def test_an_amount_that_is_wrong_for_its_code(con):
    frame = claims()[["claim_id", "service_code", "price"]]
    cheap = frame.index[frame.service_code == "S107"][0]
    frame.loc[cheap, "price"] *= 10
    scanned(con, frame)
    assert flagged(con) == {(frame.claim_id[cheap], "price"): ("context", None)}


def test_copies_and_overlapping_stays(con):
    frame = claims()
    again, later = frame.loc[[3]].assign(claim_id="C900001"), frame.loc[[5]].assign(claim_id="C900002")
    later[["admitted", "discharged"]] += dt.timedelta(1)
    long = frame.index[(frame.discharged - frame.admitted) > dt.timedelta(8)][0]
    within = frame.loc[[9]].assign(
        claim_id="C900003", **frame.loc[long, ["patient_id", "born", "discharged"]]
    )
    within["admitted"] = frame.admitted[long] + dt.timedelta(2)
    scanned(con, pd.concat([frame, again, later, within]), key="claim_id")
    kinds = {key: kind for (key, column), (kind, _) in flagged(con).items() if column is None}
    assert kinds == {
        **dict.fromkeys(("C100003", "C900001"), "duplicate"),
        **dict.fromkeys(("C100005", "C900002"), "near duplicate"),
        **dict.fromkeys((frame.claim_id[long], "C900003"), "overlap"),
    }


def test_sparse_rows_repeat_honestly(found):
    assert found(**{f"sign_{i}": draw([0, 1, 2], seed=i, p=[0.8, 0.1, 0.1]) for i in range(8)}) == {}


def test_an_entity_has_one_row_a_month(found):
    months = [dt.date(2023, 1 + i % 12, 1) for i in range(1200)]
    months[0] = months[1]
    cells = found(loan_id=[f"L{1000 + i // 12}" for i in range(1200)], month=months, balance=amounts(1200))
    assert {(row, kind) for (row, _), (kind, _) in cells.items()} == {(0, "key"), (1, "key")}


def test_a_reference_to_another_table(con, found):
    con.execute("CREATE TABLE providers AS SELECT range + 1 AS id FROM range(50)")
    con.execute("CREATE TABLE grades AS SELECT range AS id FROM range(40)")
    assert found(provider_id=[52, *draw(range(1, 51), N - 1)], ward_code=draw(range(42))) == {
        (0, "provider_id"): ("reference", None)
    }
