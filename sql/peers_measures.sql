-- Price and mix for each entity: the log of its ratio to its peers, up to a constant of the peer group, and the
-- sampling variance of that. Both are ratios of money, so a dear row weighs more than a cheap one.
CREATE OR REPLACE MACRO _dq_peer_amounts(_dq_table, _dq_who, _dq_money, _dq_what, _dq_among) AS TABLE
WITH _dq_cells AS MATERIALIZED (
    -- A peer weighs as 10 rows at most, so that no large one sets a code's price alone.
    SELECT *, _dq_total / _dq_n AS _dq_mean, _dq_n / (1 + _dq_n / 10) AS _dq_weight
    FROM _dq_peer_cells(_dq_table, _dq_who, _dq_money, _dq_what, _dq_among)
),
_dq_shared_codes AS (
    SELECT
        _dq_code_id,
        sum(_dq_weight) AS _dq_weights,
        sum(_dq_weight * _dq_mean) AS _dq_means,
        min(_dq_mean) AS _dq_lowest,
        sum(_dq_weight * _dq_weight / _dq_n) AS _dq_noises
    FROM _dq_cells
    GROUP BY _dq_code_id
    HAVING count(*) > 1
),
-- A code's usual amount leaves the entity's own rows out. Its variance is _dq_noise times that of one row.
_dq_compared AS (
    SELECT
        _dq_cells.*,
        -- The difference could be rounded to nothing.
        greatest((_dq_means - _dq_weight * _dq_mean) / (_dq_weights - _dq_weight), _dq_lowest) AS _dq_usual,
        (_dq_noises - _dq_weight * _dq_weight / _dq_n) / ((_dq_weights - _dq_weight) * (_dq_weights - _dq_weight)) AS _dq_noise
    FROM _dq_cells JOIN _dq_shared_codes USING (_dq_code_id)
),
_dq_entities AS (
    SELECT
        _dq_group,
        _dq_entity,
        sum(_dq_n) AS _dq_rows,
        sum(_dq_total) AS _dq_money_in_all,
        sum(_dq_beyond) AS _dq_left_out,
        bool_or(_dq_is_net) AS _dq_has_credits,
        sum(_dq_weight) AS _dq_influence,
        sum(_dq_n * _dq_usual) AS _dq_due,
        sum(_dq_n * _dq_usual * _dq_usual) AS _dq_due_squares,
        sum(_dq_n * _dq_n * _dq_usual * _dq_usual * _dq_noise) / _dq_due ** 2 AS _dq_due_noise,
        _dq_money_in_all / _dq_due AS _dq_price,
        -- How far its amounts lie from the usual ones times _dq_price, and those from their mean, as shares.
        _dq_rows * ((sum(_dq_squares) / _dq_price ** 2 - 2 * sum(_dq_total * _dq_usual) / _dq_price) / _dq_due_squares + 1) AS _dq_price_squares,
        _dq_rows * (_dq_rows * _dq_due_squares / _dq_due ** 2 - 1) AS _dq_mix_squares
    FROM _dq_compared
    GROUP BY _dq_group, _dq_entity
),
_dq_spreads AS (
    SELECT
        *,
        -- A dear entity makes each of its peers look cheaper, by its share of the weights. That must not count twice.
        _dq_influence / sum(_dq_influence) OVER _dq_peers AS _dq_share,
        greatest(sum(_dq_rows - 1) OVER _dq_peers, 1) AS _dq_freedom,
        -- An entity's own codes may vary more in price than most.
        greatest(_dq_price_squares / greatest(_dq_rows - 1, 1), 0) AS _dq_own_spread,
        greatest(sum(_dq_price_squares) OVER _dq_peers / _dq_freedom, _dq_own_spread) AS _dq_price_spread,
        greatest(sum(_dq_mix_squares) OVER _dq_peers / _dq_freedom, 0) AS _dq_mix_spread
    FROM _dq_entities
    WINDOW _dq_peers AS (PARTITION BY _dq_group)
)
SELECT
    _dq_group,
    _dq_entity,
    unnest(['price', 'mix']) AS _dq_measure,
    _dq_rows::BIGINT AS _dq_n,
    _dq_money_in_all AS _dq_sum,
    unnest([ln(_dq_price / (1 - _dq_share + _dq_share * _dq_price)), ln(_dq_due / _dq_rows)]) AS _dq_level,
    unnest([
        (1 - _dq_share) ** 2 * _dq_price_spread * (_dq_due_squares / _dq_due ** 2 + _dq_due_noise),
        _dq_mix_spread / _dq_rows + _dq_price_spread * _dq_due_noise
    ]) AS _dq_variance,
    _dq_left_out,
    _dq_has_credits
FROM _dq_spreads;

-- The same for each entity's busiest day, against the busiest that its other days predict. Only the days on which
-- its peer group has rows count as days, so weekends and monthly dates need no setting.
CREATE OR REPLACE MACRO _dq_peer_days(_dq_table, _dq_who, _dq_when, _dq_among) AS TABLE
WITH _dq_cells AS MATERIALIZED (
    SELECT _dq_group, _dq_entity, _dq_day, count(*) AS _dq_count
    FROM _dq_peer_rows(_dq_table, _dq_who, NULL, NULL, _dq_when, _dq_among)
    WHERE isfinite(_dq_day)
    GROUP BY _dq_group, _dq_entity, _dq_day
),
_dq_calendar AS MATERIALIZED (
    SELECT
        _dq_group,
        _dq_day,
        sum(_dq_count)::DOUBLE AS _dq_load,
        row_number() OVER _dq_so_far AS _dq_place,
        sum(_dq_load) OVER _dq_so_far AS _dq_loads,
        sum(_dq_load ** 2) OVER _dq_so_far AS _dq_squares
    FROM _dq_cells
    GROUP BY _dq_group, _dq_day
    WINDOW _dq_so_far AS (PARTITION BY _dq_group ORDER BY _dq_day ASC NULLS LAST ROWS UNBOUNDED PRECEDING)
    -- In less than a working week, no day is an ordinary one.
    QUALIFY count(*) OVER (PARTITION BY _dq_group) >= 5
),
_dq_entities AS (
    SELECT
        _dq_group,
        _dq_entity,
        sum(_dq_count)::BIGINT AS _dq_n,
        count(*) AS _dq_days,
        min(_dq_day) AS _dq_first_day,
        max(_dq_day) AS _dq_last_day,
        max(_dq_count) AS _dq_most,
        -- Of equally busy days, the last.
        arg_max(_dq_day, _dq_count * 4294967296 + (_dq_day - DATE '1970-01-01')) AS _dq_busiest,
        sum(_dq_count * (_dq_count - 1))::DOUBLE - _dq_most * (_dq_most - 1) AS _dq_pairs
    FROM _dq_cells
    GROUP BY _dq_group, _dq_entity
),
_dq_rates AS (
    SELECT
        _dq_entities.*,
        greatest(_dq_n - _dq_most, 1)::DOUBLE AS _dq_rest,
        _dq_rest / greatest(_dq_days - 1, 1) AS _dq_mean,
        -- An entity may work on few days. This is the Poisson rate whose days with any rows have that mean.
        greatest(
            _dq_mean * (1 - exp(1 / _dq_mean - _dq_mean)),
            _dq_rest / greatest(_dq_last._dq_place - _dq_first._dq_place, 1)
        ) AS _dq_rate,
        _dq_last._dq_loads - _dq_first._dq_loads + _dq_first._dq_load - _dq_peak._dq_load AS _dq_other_loads,
        _dq_last._dq_squares - _dq_first._dq_squares + _dq_first._dq_load ** 2 - _dq_peak._dq_load ** 2 AS _dq_other_squares,
        -- The peers' rows on the day of a typical row, so that nearly empty weekends don't make each weekday busy.
        _dq_other_squares * (_dq_other_loads - _dq_n + _dq_most) / nullif(_dq_other_loads ** 2, 0) AS _dq_peers_usually,
        -- How much busier that day was for the peers, as the end of a month may be. A row is added to steady small counts.
        greatest(1, (_dq_peak._dq_load - _dq_most + 1) / (_dq_peers_usually + 1)) AS _dq_rush
    FROM _dq_entities
    JOIN _dq_calendar AS _dq_first ON _dq_first._dq_group IS NOT DISTINCT FROM _dq_entities._dq_group AND _dq_first._dq_day = _dq_first_day
    JOIN _dq_calendar AS _dq_last ON _dq_last._dq_group IS NOT DISTINCT FROM _dq_entities._dq_group AND _dq_last._dq_day = _dq_last_day
    JOIN _dq_calendar AS _dq_peak ON _dq_peak._dq_group IS NOT DISTINCT FROM _dq_entities._dq_group AND _dq_peak._dq_day = _dq_busiest
),
_dq_daily AS (
    SELECT
        *,
        _dq_rate * _dq_rush AS _dq_due,
        -- Days differ by more than chance, as in a negative binomial. That shows only from about 3 rows a day. It
        -- is the peers' figure, and at most a geometric distribution's, so that several wild days hide no others.
        1 + _dq_due * least(1, greatest(0,
            median(CASE WHEN _dq_mean >= 3 THEN _dq_pairs / _dq_rest / _dq_rate - 1 END) OVER (PARTITION BY _dq_group)
        )) AS _dq_dispersion,
        -- The busiest of how many days? One that is k times as busy as usual comes once in k squared, or less often.
        0.5 ** (1 / greatest(_dq_rest / _dq_rate / _dq_rush ** 2, 2)) AS _dq_share,
        -- The median of the largest of that many normal values, by Tukey's lambda formula for the normal quantile.
        4.91 * (_dq_share ** 0.14 - (1 - _dq_share) ** 0.14) AS _dq_reach,
        sqrt(_dq_due * _dq_dispersion) AS _dq_deviation,
        (2 * _dq_dispersion - 1) / 6 AS _dq_skew
    FROM _dq_rates
),
-- The Cornish-Fisher expansion turns that into a count. Its slope scales the spread of a Gumbel distribution.
_dq_predicted AS (
    SELECT
        *,
        greatest(1, _dq_due + _dq_reach * _dq_deviation + (_dq_reach ** 2 - 1) * _dq_skew) AS _dq_likely,
        (_dq_deviation + 2 * _dq_reach * _dq_skew) * pi() / sqrt(6) / (_dq_reach + 1 / _dq_reach) AS _dq_error
    FROM _dq_daily
)
SELECT
    _dq_group,
    _dq_entity,
    'busiest day' AS _dq_measure,
    _dq_n,
    _dq_most::DOUBLE AS _dq_sum,
    ln(_dq_most / _dq_likely) AS _dq_level,
    (_dq_error / _dq_likely) ** 2 AS _dq_variance,
    _dq_busiest AS _dq_day
FROM _dq_predicted;
