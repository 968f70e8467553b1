"""What values and names mean: placeholders, levels in order, and protected characteristics."""

import numpy as np
import pytest

import dq_plugin as dq
from dq_plugin.profiling import protected
from dq_plugin.profiling.levels import natural_order
from dq_plugin.profiling.placeholders import placeholders

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(1.5, 5000)
AMOUNTS = RANDOM.lognormal(10.5, 0.6, 5000).round()


def found(honest, heaps):
    values, rows = np.unique(np.r_[honest, np.repeat(heaps, 200)].astype(float), return_counts=True)
    return values[placeholders(values, rows)].tolist()


@pytest.mark.parametrize(
    ("honest", "codes"),
    [
        (COUNTS, [-9, -8, -7]),
        (COUNTS, [96, 98]),
        (COUNTS, [-1, 999]),
        (AMOUNTS, [999999]),
        (AMOUNTS, [-99999, 9999999.99]),
        (AMOUNTS - 40000, [-999999]),
        (RANDOM.integers(300, 850, 5000), [-2, -1, 9999]),
        (RANDOM.random(5000), [-1]),
        (COUNTS, [995, 996, 997, 998, 999]),
        (COUNTS, [255]),
        (AMOUNTS / 1000, [999.99]),
        (COUNTS / 10, [-99.9]),
    ],
)
def test_codes_apart_from_the_other_values_are_placeholders(honest, codes):
    assert found(honest, codes) == codes


@pytest.mark.parametrize(
    ("honest", "heaps"),
    [
        (AMOUNTS, [0, 10000, 99999]),
        (RANDOM.choice([12, 24, 48, 60, 72], 5000), [36, 96]),
        (RANDOM.integers(0, 101, 5000), [98, 99]),
        (RANDOM.integers(18, 90, 5000), [99]),
        (RANDOM.integers(-30, 40, 5000), [-7, -9]),
        (COUNTS, [-2, -1]),
        (RANDOM.integers(0, 2, 5000), [-1]),
        (np.r_[COUNTS, -1, -3, -8], []),
        (RANDOM.lognormal(5, 1, 5000).round(), [999]),
        (RANDOM.pareto(1.2, 5000).round(), []),
        (COUNTS + 0.99, [99.99]),
        (COUNTS + 0.95, [-99.9, 999.99]),
        (np.zeros(5000), [255]),
        (COUNTS * 2.5, [255]),
        (RANDOM.integers(0, 255, 5000), [255]),
    ],
)
def test_honest_heaps_scales_and_tails_are_not(honest, heaps):
    assert found(honest, heaps) == []


@pytest.mark.parametrize(
    "levels",
    [
        "< 1 year|1 year|2 years|9 years|10+ years",
        "<0|0<=X<200|>=200",
        "under 25|25-34|35 to 44|65 and over",
        "[0-10)|[10-20)|[100-110)",
        "3 weeks|6 months|1 year|18 months|2 yrs",
        "Less than $10,000|$10,000 - $49,999|$50k-$100k|$1M+",
        "0|1|2|10 or more",
        "<1 year|2-4|5-10|11+ years",
        "<500|500-1k|1-20k|20k+",
        "5%|7.5%|10%",
        "1 year|2 years|5 years|more than 5 years",
        "1 year or less|2 years|3 years or more",
    ],
)
def test_quantities_in_words_are_put_in_order(levels):
    levels = levels.split("|")
    assert natural_order(["n/a", *reversed(levels)]) == levels


@pytest.mark.parametrize(
    "levels",
    [
        "A|B|C",
        "1|2|30",
        "01 x|02 x|03 x",
        "1A|2B|3C",
        "250-259|390-459|460-519",
        "1 kg|2 days|3 kg",
        "Zone 1|Zone 2|Zone 3",
    ],
)
def test_codes_have_no_order(levels):
    assert natural_order(levels.split("|")) == []


def test_protected_names_are_known_by_whole_words():
    names = [
        "SEX",
        "MARRIAGE",
        "foreign_worker",
        "personal_status",
        "CODE_GENDER",
        "NAME_FAMILY_STATUS",
        "applicant_race_1",
        "race_white",
        "ethnic_group",
        "MaritalStatus",
        "maritalstatus",
        "is_female",
        "country_of_birth",
        "native-country",
        "religion",
        "Geschlecht",
        "estado_civil",
        "Staatsangehörigkeit",
        "nationalité",
        "пол",
        "семейное_положение",
        "customergender",
        "disabled",
        "applicant_is_disabled",
        "maternity_leave",
    ]
    innocent = [
        "essex_branch",
        "trace_id",
        "grace_period",
        "terrace",
        "racetrack",
        "race_track",
        "foreign_currency",
        "personal_loan",
        "age",
        "checking_status",
        "country",
        "unisex",
        "embrace",
        "citizens_bank",
        "disability_income",
        "account_disabled",
        "полис",
        "sextant",
    ]
    with dq.connect() as con:
        assert protected(con, names + innocent) == names
