SET TIME ZONE 'America/New_York';
-- Literals and modifiers
timestamp(0) '2024-03-10 02:30:00.5', timestamptz(2) '1999-12-31 23:59:59.995', time(1) '23:59:59.96', '12:00:00.55+02'::timetz(1)
interval '1' year, interval '1-2' year to month, interval '1 2:03:04' day to minute, interval '2:03' minute to second
interval(1) '1.25 s', interval '1.255' second(2), interval '90' minute, '1 day 02:03:04'::interval::interval hour
date '2024-02-30'
interval '1 fortnight'
-- Operators
date '2024-01-31' + 1, 1 + date '2024-01-31', date '2024-03-01' - 1, date '2024-03-01' - date '2023-03-01'
date '2024-01-31' + interval '1 month', date '2024-01-31' - interval '1 hour', date '2024-01-31' + time '03:00', date '2024-01-31' + timetz '03:00+02'
timestamptz '2024-03-09 12:00' + interval '1 day', timestamptz '2024-03-09 12:00' + '24 hours', timestamptz '2024-03-11' - timestamptz '2024-03-09'
time '23:00' + interval '2 hours', time '01:00' - time '03:00', timetz '01:00+02' - interval '2 hours'
-interval '1 day -1 hour', interval '1 month' / 7, 2.5 * interval '1 month 1 day', interval '1 day' - interval '1 second'
interval '1 day' / 0
interval '1 month' = interval '30 days', interval '1 day' < interval '25 hours', timetz '12:00+02' < timetz '11:00+00'
date '2024-01-01' = timestamp '2024-01-01', timestamp '2024-01-01' < timestamptz '2024-01-01 00:00-06', date 'infinity' > timestamptz '2024-01-01'
(date '2024-01-01', date '2024-02-01') overlaps (date '2024-01-31', date '2024-03-01')
(timestamp '2024-01-01', interval '1 day') overlaps (timestamp '2024-01-02', interval '1 day')
-- Casts
timestamptz '2024-03-10 03:00Z'::date, timestamptz '2024-03-10 03:00:00.6Z'::time(0), timestamptz '2024-07-01 03:00Z'::timetz, timestamp '2024-11-03 01:30'::timestamptz
date '2024-03-10'::timestamptz, time '03:04'::interval, interval '-1 hour'::time, date(timestamp '2024-03-10 12:00'), date('2024-03-10')
-- Fields and zones
extract(epoch from timestamptz '2024-03-10 12:00:00.5'), extract(dow from date '2024-03-10'), extract(second from interval '61.5 s'), date_part('week', date '2021-01-03')
extract(hour from date '2024-03-10')
timestamp '2024-03-10 12:00' at time zone 'Asia/Tokyo', timestamptz '2024-03-10 12:00' at time zone 'utc', timestamptz '2024-03-10 12:00' at time zone interval '-08:00'
date '2024-03-10' at time zone 'UTC', timestamp '2024-03-10 12:00' at time zone '+05:30'
date_trunc('month', date '2024-03-10'), date_trunc('day', timestamptz '2024-03-10 12:00', 'Australia/Sydney'), date_trunc('hour', interval '1 day 02:03')
date_bin('15 minutes', timestamp '2024-03-10 12:44', timestamp '2001-01-01'), age(date '2024-03-10', date '1980-12-31')
make_interval(days => 10, secs => 1.5), make_interval(), make_date(-44, 3, 15), make_timestamptz(2024, 3, 10, 2, 30, 0, 'Europe/Paris'), to_timestamp(1700000000)
justify_interval(interval '1 mon -1 hour'), justify_hours(interval '50 hours'), justify_days(interval '65 days'), isfinite(date 'infinity')
now() = current_timestamp, current_date = now()::date, localtimestamp = now()::timestamp, localtime = now()::time, current_time = now()::timetz
generate_series(date '2024-03-09', date '2024-03-12', '1 day')
* FROM generate_series(timestamp '2024-01-31', timestamp '2024-05-01', '1 month')
-- Styles
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = 'iso_8601';
date '01/02/2024', timestamptz '2024-07-01 12:00'::text, interval '1 year 2 days 3.5 s', array[timestamp '2024-07-01 12:00']
