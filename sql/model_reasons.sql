-- The positions of the three largest positive effects, largest first. Effects that agree to nine decimals
-- keep their order, so that every engine ranks them alike.
CREATE OR REPLACE MACRO _dq_strongest(effects) AS
list_transform(
    list_sort(list_filter(
        -- A lambda's own index would start at 0 in DuckDB's Spark mode.
        list_transform(list_zip(effects, generate_series(1, len(effects))), lambda _dq_pair:
            {'rank': -round(_dq_pair[1], 9), 'position': _dq_pair[2]}
        ),
        lambda _dq_e: _dq_e['rank'] < 0
    ), 'ASC', 'NULLS LAST')[1:3],
    lambda _dq_e: _dq_e['position']
);

-- A number as a reviewer reads it: 84,210 or 2.5.
CREATE OR REPLACE MACRO _dq_readable(x) AS
CASE WHEN abs(x) >= 100 THEN format('{:,.0f}', x) ELSE format('{:.3g}', x) END;

-- A gap between dates, as in 3 days after, or NULL for NaN. It counts backwards for a date that is usually earlier.
CREATE OR REPLACE MACRO _dq_gap_in_words(_dq_size, _dq_unit, _dq_is_earlier) AS
CASE WHEN isfinite(_dq_size) THEN
    _dq_readable(abs(_dq_size)) || ' ' || _dq_unit || CASE WHEN abs(_dq_size) = 1 THEN '' ELSE 's' END
        || CASE WHEN (_dq_size < 0) = _dq_is_earlier THEN ' after' ELSE ' before' END
END;

-- A model's reasons, from its effects, and the names and values of its inputs. A value may be in `doubles`
-- instead of `cells`: writing every DOUBLE as text takes twice as long as all the rest.
CREATE OR REPLACE MACRO _dq_reasons(effects, features, cells, doubles := NULL) AS
list_transform([{'effects': effects, 'cells': cells, 'doubles': doubles::DOUBLE[]}], lambda _dq_r:
    list_transform(_dq_strongest(_dq_r['effects']), lambda _dq_at: {
        'feature': features[_dq_at],
        'value': coalesce(_dq_r['cells'][_dq_at], _dq_r['doubles'][_dq_at]::VARCHAR),
        'effect': _dq_r['effects'][_dq_at]
    })
)[1];

-- The same with what was expected. For n inputs, `figures` holds n effects, then n expected values (NaN for
-- none), then n positions, from 0, of the input that each expectation rests on (-1 for none).
-- For an input that is a date, `units` and `earlier` describe its gap.
CREATE OR REPLACE MACRO _dq_reasons_with_expected(figures, features, cells, n, units := NULL, earlier := NULL) AS
list_transform([{'figures': figures, 'cells': cells}], lambda _dq_r:
    list_transform(
        list_transform(_dq_strongest(_dq_r['figures'][1:n]), lambda _dq_at: {
            'feature': features[_dq_at],
            'value': _dq_r['cells'][_dq_at],
            'effect': _dq_r['figures'][_dq_at],
            'expected': nullif(_dq_r['figures'][n + _dq_at], 'nan'::DOUBLE),
            'unit': (units::VARCHAR[])[_dq_at],
            'is_earlier': (earlier::BOOLEAN[])[_dq_at],
            'context': features[_dq_r['figures'][2 * n + _dq_at]::BIGINT + 1] || ' '
                || coalesce(_dq_r['cells'][_dq_r['figures'][2 * n + _dq_at]::BIGINT + 1], 'NULL')
        }),
        lambda _dq_x: {
            'feature': _dq_x['feature'],
            'value': _dq_x['value'],
            'effect': _dq_x['effect'],
            'expected': _dq_x['expected'],
            'note': _dq_x['feature'] || ' ' || CASE
                WHEN _dq_x['expected'] IS NULL THEN
                    coalesce(_dq_x['value'], 'NULL') || coalesce('; unusual for ' || _dq_x['context'], '')
                ELSE coalesce(_dq_readable(try_cast(_dq_x['value'] AS DOUBLE)), _dq_x['value'], 'NULL')
                    || '; typical' || coalesce(' for ' || _dq_x['context'], '')
                    || ' is ' || coalesce(
                        _dq_gap_in_words(_dq_x['expected'], _dq_x['unit'], _dq_x['is_earlier']),
                        _dq_readable(_dq_x['expected'])
                    )
            END
        }
    )
)[1];
