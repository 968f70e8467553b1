"""Roles of synthetic columns under many names, and of the public tables."""

import numpy as np
import pandas as pd
import pytest

import dq_plugin as dq
from dq_plugin.profiling import profile
from tests.support import real_data

ROWS = 2000
random = np.random.default_rng(0)


def drawn(values):
    return random.choice(np.asarray(values), ROWS)


NINE = random.integers(10**8, 9 * 10**8, 300)
GIVEN = ["Ann", "Bob", "Carla", "Deepak", "Elif", "Femi", "Goran", "Hana", "Ines", "Jamal"]
FAMILY = ["Okafor", "Lindqvist", "Tran", "Ueda", "Baptiste", "Reyes", "Quinn", "Adler", "Voss"]
PEOPLE = [f"{given} {family}" for given in GIVEN for family in FAMILY]

# The role, with a star if it is personal; the values; and the names that they stand under.
CASES = [
    ("entity*", drawn(random.choice(10**8, 900)), "patient_nbr, PatientID, custno, Kundennummer, Patient #"),
    ("entity*", drawn(NINE).astype(float), "beneficiary_number, id_cliente, num_client, номер_пациента"),
    ("entity*", drawn(range(1, 301)), "member, user_id, employee_number, policyholder"),
    ("entity*", drawn([f"U{i}" for i in range(40)]), "reviewed_by, operating_physician, ship_to_customer_id"),
    ("entity*", drawn([f"CUST-{i}" for i in range(40)]), "a"),
    ("entity", drawn(range(1000, 1400)), "provider_id, ProviderNumber, merchant, npi, loan_id, brewery_id"),
    (
        "key",
        random.choice(9 * 10**9, ROWS) + 10**9,
        "LoanNr, ClaimNo, Vertragsnummer, txnid, xyz_nbr, case #",
    ),
    ("key", np.arange(ROWS) * 3.0, "Unnamed: 0, index, b, payment_seq"),
    ("code", drawn(range(1, 9)), "discharge_type_id, customer_type_id, PayerID, status, branch_nr, race"),
    ("code", drawn(random.integers(10000, 99999, 300)).astype(float), "patient_zip, cpt, product_id, diag_1"),
    ("code", drawn(random.integers(10, 9999, 400)).astype(str), "c, service, op_no, billed_procedure"),
    ("code", drawn([f"{i // 7 + 1}.{i % 23}" for i in range(300)]), "d"),
    ("code", drawn([f"{name} Hospital" for name in PEOPLE]), "hospital_name, e"),
    ("code", drawn(PEOPLE), "drug_name, name_of_brand, city"),
    ("code", drawn(["retail", "corporate", "public"]), "customer, provider, phone_type, relation_to_patient"),
    ("flag", drawn([0, 1]), "has_phone, e_mail, is_member"),
    (
        "amount",
        random.poisson(3, ROWS),
        "number_of_visits, num_loans, number_inpatient, children_no, address",
    ),
    ("amount", random.integers(18, 90, ROWS), "patient_age, age_patient, edad_cliente, week_number, cd4"),
    ("amount", random.lognormal(16, 1.5, ROWS).astype(int), "f, paid, num_shares, mobile, cost_per_patient"),
    ("amount", random.integers(10**9, 9 * 10**9, ROWS), "market_cap, size_bytes, amount_local_currency"),
    ("amount", random.integers(1930, 2000, ROWS), "birth_weight, year_of_birth"),
    ("amount", random.normal(size=ROWS), "sin, lipid, patient"),
    ("amount", random.lognormal(8, 1, ROWS).astype(int).astype(str), "g, billed"),
    ("amount", drawn([f"{i / 4}%" for i in range(90)]), "h"),
    ("date", drawn(range(20200101, 20200129)), "i"),
    ("date", random.integers(16 * 10**8, 17 * 10**8, ROWS), "created_at"),
    ("date", drawn([f"{day}/03/2021" for day in range(1, 29)]), "j"),
    ("personal*", drawn(PEOPLE), "name, patient_name, nombre_paciente, k"),
    ("personal*", drawn([", ".join(name.upper().split()[::-1]) for name in PEOPLE]), "l"),
    ("personal*", drawn(FAMILY), "surname, LName, Nachname, name_last"),
    ("personal*", drawn(NINE), "ssn, national_id, account_number, mrn, CustomerPhoneNumber, m"),
    ("personal*", drawn(random.integers(0, 9999, 300)), "ssn_last4, card_last4"),
    ("personal*", drawn([f"{x // 10**6}-{x % 100:02d}-{x % 10**4:04d}" for x in NINE]), "n, code2"),
    ("personal*", drawn([f"{x:,}".replace(",", " ") for x in NINE]), "o, nhs_no"),
    ("personal*", drawn(["unknown"] * 900 + [f"u{x}@example.org" for x in NINE]), "p"),
    ("personal*", drawn([f"({x % 800 + 200}) 555-{x % 10**4:04d}" for x in NINE]), "q"),
    ("personal*", drawn([f"4111 {x % 10**4:04d} 1111 {x // 10**5}" for x in NINE]), "r, payment"),
    ("personal*", drawn([f"DE89{x}370400440" for x in NINE]), "s"),
    ("personal*", drawn([f"{x % 999} Maple Street" for x in NINE]), "addr_line_1, location"),
    ("personal*", drawn(range(19500101, 19900101, 10000)), "dob, BENE_BIRTH_DT, date_of_birth"),
    ("personal*", drawn([f"{x}A" for x in NINE]), "HIC, t, Health Plan ID"),
    ("personal*", drawn([f"0{x // 1000}" for x in NINE]), "Med Rec, EMPI, v"),
    ("personal*", drawn(["^".join(name.upper().split()[::-1]) for name in PEOPLE]), "w"),
    ("personal*", drawn(range(19500115, 19900115, 10000)), "PATDOB, DOB_DT"),
    ("entity*", drawn([f"XY{x}" for x in NINE]), "MEMID, ENROLID"),
    ("amount", random.integers(0, 300, ROWS), "patient_paid, member_paid"),
    ("amount", drawn([f"{i} months" for i in range(6, 70)]), "term"),
    ("code", drawn([11, 21, 22, 23, 81]), "POS, TOB, Modifier"),
    ("free text", [f"called back about {i}" for i in range(ROWS)], "remark"),
    (
        "entity*",
        drawn(["Zoe Kim", "Yan Wu", "Xavier Roy", "Will Day", "Vera Low"]),
        "doctor, seen_by, nurse_id",
    ),
    ("entity*", drawn(["Okafor, Femi", "Goran Voss", "unknown"]), "Patient Nr, treating_doctor"),
    ("entity*", drawn(["Elif Tran", "Jamal Reyes"]), "surgeon"),
    ("code", drawn(["Small Business", "Large Corporate", "Home Office"]), "client, end_customer"),
    ("code", drawn(["Credit Card", "Wire Transfer", "Cash"]), "paid_by"),
    ("code", drawn(["Internal Medicine", "General Practice", "Cardiology"]), "physician, referred_by"),
    ("constant", ["same"] * ROWS, "u"),
]
COLUMNS = {name: (role, values) for role, values, names in CASES for name in names.split(", ")}


def roles(con, rows):
    found = profile(con, rows, con.sql(f"FROM {rows}").columns)
    return {name: each.role + "*" * each.is_personal for name, each in found.items()}


@pytest.fixture(scope="module")
def found():
    with dq.connect() as con:
        con.register("t", pd.DataFrame({name: values for name, (_, values) in COLUMNS.items()}))
        return roles(con, "t")


@pytest.mark.parametrize("name", COLUMNS)
def test_role(found, name):
    assert found[name] == COLUMNS[name][0]


@pytest.mark.parametrize(
    ("file", "not_used"),
    [
        ("loans/german.csv", {}),
        ("loans/hmeq.csv", {}),
        ("loans/taiwan.csv", {"ID": "key"}),
        ("loans/lending_club.parquet", {}),
        ("medical/inpatient_planted.parquet", {"id": "key"}),
        (
            "medical/claims_planted.parquet",
            {
                "patient": "entity*",
                "claim_id": "key",
                "provider": "entity",
                "doctor": "entity*",
                "born": "personal*",
            },
        ),
    ],
)
def test_public_tables_lose_only_their_identifiers(con, file, not_used):
    found = roles(con, f"'{real_data(file)}'")
    assert {
        name: role for name, role in found.items() if role not in ("amount", "code", "flag", "date")
    } == not_used
