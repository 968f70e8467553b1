-- The one rule that says what a column is, from its name, its type and the facts of its values. It adds
-- _dq_distinct, and _dq_verdict: the role, and the reason for a role that training leaves out.
CREATE OR REPLACE MACRO _dq_roles(_dq_facts_table) AS TABLE
WITH _dq_named AS (
    SELECT
        *,
        _dq_name_hint(_dq_spelt) AS _dq_hint,
        regexp_full_match(_dq_type, _dq_text_types()) AS _dq_textual,
        -- Chao and Lin's estimate from a sample without replacement. It is exact when every row was taken.
        coalesce(least(_dq_filled, _dq_values + CASE WHEN _dq_taken < _dq_filled AND _dq_once > 0
            THEN round(_dq_once ** 2 / (2 * _dq_twice + _dq_once * _dq_taken / (_dq_filled - _dq_taken))) ELSE 0
        END) * sign(_dq_filled), 0)::BIGINT AS _dq_distinct
    FROM (SELECT *, _dq_words(_dq_feature) AS _dq_spelt FROM query_table(_dq_facts_table))
),
_dq_judged AS (
    SELECT
        *,
        _dq_textual OR _dq_digits >= 0.9 OR _dq_integers AS _dq_discrete,
        -- Below 20 rows, values may fail to repeat by chance.
        _dq_filled >= 20 AND _dq_distinct > 0.9 * _dq_filled AS _dq_unique,
        _dq_filled >= 20 AND _dq_distinct > 0.5 * _dq_filled AS _dq_varied,
        -- Codes are few or short, and each is used several times.
        (_dq_distinct <= 100 OR _dq_textual AND _dq_width < 5.5) AND _dq_filled >= 3 * _dq_distinct AS _dq_few,
        -- Kinds, such as retail and corporate in a column called customer.
        _dq_distinct <= 8 AND _dq_filled >= 3 * _dq_distinct AND _dq_wordy > 0.5 AND _dq_names < 0.25 AS _dq_kinds,
        -- Counts are small and crowd together. Numbers that are handed out spread evenly, with a deviation
        -- of 0.29 times their range.
        _dq_numbers >= 0.9 AND _dq_codes = 0 AND _dq_least < 100 AND _dq_most < 1000
            AND (_dq_most <= 12 OR _dq_variance < (0.24 * (_dq_most - _dq_least)) ** 2) AS _dq_tally,
        -- Numbers that are handed out have one length, and unlike sums of money are not round.
        _dq_digits >= 0.9 AND _dq_width_variance < 0.25 AND _dq_round < 0.8 AS _dq_issued,
        -- So many whole numbers in so short a range would have met far more often, were they measurements.
        _dq_unique AND (_dq_integers OR _dq_digits >= 0.9) AND (
            _dq_taken ** 2 / (2 * (_dq_most - _dq_least)) > 7 + 10 * greatest(_dq_taken - _dq_values, 0)
            OR _dq_values >= _dq_taken AND _dq_most - _dq_least < 2 * _dq_filled
        ) AS _dq_serial,
        -- attending_physician lists people, while amount_paid_patient and relation_to_patient do not.
        _dq_issued AND _dq_width >= 4 OR _dq_labels + _dq_codes > 0.5 OR _dq_wordy > 0.5 AND _dq_distinct > 20
            AS _dq_roster,
        -- The name does not account for the values.
        _dq_hint NOT IN ('code', 'short code', 'thing') AND (_dq_hint NOT IN ('amount', 'time') OR _dq_numbers < 0.5)
            AS _dq_unnamed
    FROM _dq_named
)
SELECT *, CASE
    WHEN _dq_filled = 0 THEN ['constant', 'empty']
    WHEN _dq_type = 'BOOLEAN' OR _dq_yes_no AND _dq_distinct <= 3 THEN CASE
        WHEN _dq_distinct = 1 AND _dq_filled = _dq_all THEN ['constant', 'constant'] ELSE ['flag'] END
    WHEN _dq_hint = 'birth' AND (_dq_dates > 0.5 OR _dq_width >= 5 AND _dq_wordy < 0.5 OR _dq_type LIKE 'DATE%')
        THEN ['personal', 'a date of birth']
    WHEN regexp_full_match(_dq_type, 'DATE|TIME[A-Z_ ]*') THEN ['date', 'a date or time']
    WHEN NOT (_dq_textual OR regexp_full_match(_dq_type, _dq_number_types())) THEN ['other', 'of type ' || _dq_type]
    -- One value beside NULLs is not constant.
    WHEN _dq_distinct = 1 AND _dq_filled = _dq_all THEN ['constant', 'constant']

    -- People, by the column's name.
    WHEN _dq_hint = 'personal number' AND _dq_discrete AND NOT (_dq_tally OR _dq_kinds)
        OR _dq_hint = 'long personal number' AND _dq_width >= 6
            AND (_dq_issued OR _dq_textual AND _dq_wordy + _dq_numbers - _dq_digits < 0.5)
        THEN ['personal', 'a person''s number or contact details']
    WHEN _dq_hint = 'name' AND _dq_textual AND _dq_numbers + _dq_dates < 0.5 THEN ['personal', 'a person''s name']
    WHEN _dq_hint = 'address' AND _dq_textual AND _dq_numbers < 0.5 AND NOT _dq_kinds THEN ['personal', 'an address']
    WHEN _dq_discrete AND NOT _dq_kinds AND (_dq_hint = 'person id' OR _dq_hint = 'person' AND NOT _dq_tally)
        -- Full names identify people however few they are, as the doctors of a small clinic.
        OR _dq_hint IN ('person', 'person id', 'maybe person') AND _dq_capitals >= 0.5
        OR _dq_hint = 'maybe person' AND _dq_roster OR _dq_person_ids > 0.5 AND _dq_unnamed
        THEN [CASE WHEN _dq_unique THEN 'key' ELSE 'entity' END, 'an identifier of a person']

    -- People, by the values. A model would hold every one, so a small share of unmistakable ones is enough.
    WHEN _dq_contacts >= CASE WHEN _dq_hint = 'code' THEN 0.5 ELSE 0.1 END
        THEN ['personal', 'a person''s number or contact details']
    WHEN _dq_addresses >= 0.3 THEN ['personal', 'an address']
    WHEN _dq_discrete AND NOT _dq_kinds AND (_dq_hint = 'party id' OR _dq_hint = 'party' AND NOT _dq_tally)
        OR _dq_hint = 'maybe party' AND _dq_roster
        THEN [CASE WHEN _dq_unique THEN 'key' ELSE 'entity' END, 'an identifier of a provider or trader']
    -- In a short list, Brown or Grace may be there by chance.
    WHEN _dq_unnamed AND (
        _dq_names >= CASE WHEN _dq_distinct > 10 THEN 0.25 ELSE 0.6 END OR _dq_capitals >= 0.9 AND _dq_distinct > 50
    ) THEN ['personal', 'a person''s name']

    WHEN _dq_dates > 0.75 OR _dq_days > 0.9 AND _dq_hint <> 'amount' AND _dq_round < 0.8
        OR _dq_hint = 'time' AND (_dq_dates > 0.25 OR _dq_issued AND _dq_width >= 9.5)
        THEN ['date', 'a date or time']

    -- Identifiers.
    WHEN _dq_discrete AND NOT _dq_kinds AND (
        _dq_hint = 'record id' OR _dq_hint = 'record' AND NOT _dq_tally
        OR (_dq_hint = 'id' OR _dq_hint = 'number' AND NOT _dq_tally) AND NOT _dq_few
    ) OR _dq_hashes > 0.5 AND _dq_unnamed AND NOT _dq_few
        THEN [CASE WHEN _dq_distinct > 0.9 * _dq_filled THEN 'key' ELSE 'entity' END, 'an identifier']
    WHEN _dq_serial AND _dq_hint <> 'amount' THEN ['key', 'an identifier']
    -- National, card and phone numbers have nine digits or more. No sum of money has fifteen.
    WHEN (_dq_unnamed OR _dq_hint = 'amount' AND _dq_width >= 15) AND _dq_width >= 8.5 AND (
        _dq_issued OR _dq_textual AND _dq_digits + _dq_grouped > 0.5 AND _dq_round < 0.5 AND _dq_width_variance < 4
        OR _dq_grouped > 0.5
    ) THEN ['personal', 'a long number, such as identifies a person']
    -- Lists of codes need no seven digits in a row. Members' and charts' numbers do, with or without letters.
    WHEN _dq_textual AND _dq_long_runs > 0.5 AND _dq_distinct > 50 AND NOT _dq_unique AND _dq_round < 0.5
        AND _dq_width_variance < 1 AND _dq_unnamed
        THEN ['personal', 'a long number, such as identifies a person']

    WHEN NOT _dq_textual THEN CASE
        WHEN _dq_integers AND _dq_hint = 'code' AND _dq_unique THEN ['key', 'an identifier']
        WHEN _dq_integers AND (_dq_hint IN ('code', 'id') OR _dq_hint = 'number' AND NOT _dq_tally) THEN ['code']
        -- Diagnoses and procedures have codes with a decimal point.
        WHEN _dq_hint = 'code' AND NOT _dq_varied AND regexp_matches(_dq_spelt, 'icd|diag|dx|proc|code') THEN ['code']
        WHEN _dq_distinct <= 2 AND _dq_hint <> 'amount' THEN ['flag']
        WHEN _dq_hint = 'short code' AND _dq_integers AND _dq_distinct <= 10 THEN ['code']
        ELSE ['amount']
    END
    -- Numbers held as text. Codes betray themselves by a padding zero, a letter, or one length. Whole numbers are
    -- codes unless they are round, seldom repeat, or crowd together.
    WHEN _dq_numbers >= 0.9 AND CASE
        WHEN _dq_hint = 'amount' THEN _dq_codes < 0.01
        WHEN _dq_hint = 'code' OR _dq_codes >= 0.002 OR _dq_ragged > 0.02 THEN false
        WHEN _dq_width_variance < 0.01 AND (_dq_digits >= 0.9 OR _dq_filled >= 10 * _dq_distinct) THEN false
        WHEN _dq_digits < 0.9 * _dq_numbers THEN true
        ELSE _dq_distinct > 50 AND (_dq_round > 0.8 OR _dq_tally OR _dq_varied AND _dq_distinct > 500)
    END THEN ['amount']
    WHEN _dq_varied AND _dq_spaces >= 2 THEN ['free text', 'free text']
    WHEN _dq_unique THEN ['key', 'an identifier']
    WHEN _dq_varied AND _dq_unnamed AND _dq_labels > 0.5 AND _dq_distinct > 500 THEN ['entity', 'an identifier']
    WHEN _dq_distinct <= 2 THEN ['flag']
    ELSE ['code']
END AS _dq_verdict
FROM _dq_judged;
