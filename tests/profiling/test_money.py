from dq_plugin.profiling import main_amount


def test_the_main_amount_is_money_and_the_whole_of_it(con):
    for names, expected in {
        "patient_age units billed paid": "paid",
        "DeductibleAmtPaid InscClaimAmtReimbursed": "InscClaimAmtReimbursed",
        "annual_inc total_pymnt loan_amnt funded_amnt": "loan_amnt",
        "discharges covered_charges": "covered_charges",
        "tax_amount price": "price",
        "age income late_payments payment_days paid_pct": None,
        "": None,
    }.items():
        assert main_amount(con, names.split()) == expected
