-- The macros that equals.txt calls. Those of the session's time zone are in session.py.

-- It fails by casting the reason. DuckDB's own error() is volatile, which bars it from windows and hinders the optimiser.
CREATE MACRO fail_if(condition, reason, x) AS
    CASE WHEN CAST(CASE WHEN condition THEN reason END AS BOOLEAN) THEN NULL ELSE x END;

-- Java and DuckDB change the case of these characters alike: Latin but for a few letters, Cyrillic, punctuation and CJK.
CREATE MACRO with_simple_case(x) AS fail_if(
    strlen(x) <> length(x) AND regexp_matches(x,
        '[^\x{0}-\x{DE}\x{E0}-\x{12F}\x{132}-\x{148}\x{14A}-\x{17E}\x{400}-\x{45F}\x{2010}-\x{2027}\x{20AC}\x{3040}-\x{30FF}\x{4E00}-\x{9FFF}]'),
    'the case of a character may differ', x);

CREATE MACRO matching(x, pattern) AS
    fail_if(NOT regexp_full_match(x, pattern), 'a string has a form that the engines may read differently', x);

CREATE MACRO with_four_digits(x) AS fail_if(year(x) NOT BETWEEN 1000 AND 9999, 'a year does not have four digits', x);

-- Spark rounds a double as Java prints it. Beyond 15 digits, that depends on Java's version.
CREATE MACRO as_printed(x, scale) AS fail_if(
    scale > 15 OR abs(x) >= pow(10, 15 - scale), 'a double is rounded to more than 15 digits',
    CAST(CAST(x AS VARCHAR) AS DECIMAL(38, 22)));

-- Printing is slow, and matters only near a tie: the product is off by less than 0.001 while it has 12 digits.
CREATE MACRO is_clear_of_ties(y) AS abs(y) < 1e12 AND abs(y - round(y)) < 0.499;

CREATE MACRO unscaled(x, scale) AS CASE
    WHEN scale <= 15 AND is_clear_of_ties(x * pow(10, scale)) THEN CAST(x * pow(10, scale) AS BIGINT)
    ELSE CAST(as_printed(x, scale) * CAST(pow(10, least(scale, 15)) AS BIGINT) AS BIGINT) END;

CREATE MACRO first_character(x, start) AS
    CAST(CASE WHEN start < 0 THEN length(x) + start ELSE greatest(start, 1) - 1 END AS BIGINT);

CREATE MACRO spark_substring(x, start, size) AS CASE
    WHEN start > 0 AND size >= 0 THEN substring(x, start, size)
    WHEN start IS NOT NULL AND size IS NOT NULL THEN substring(
        x, greatest(first_character(x, start), 0) + 1, greatest(least(first_character(x, start), 0) + size, 0))
    END;
