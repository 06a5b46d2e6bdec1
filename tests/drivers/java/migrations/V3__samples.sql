${samples_table};
INSERT INTO samples (id) VALUES (1), (2), (3), (4), (5);
UPDATE samples SET a_tinyint = -128, a_boolean = TRUE, a_smallint = -32768, a_mediumint = -8388608,
  an_int = -2147483648, a_bigint = -9223372036854775808, an_unsigned = 18446744073709551615,
  a_decimal = 12345678901234567890.0123456789, a_float = 1.5, a_double = 3.141592653589793, a_bit = b'100000010',
  a_date = '2024-02-29', a_time = '13:14:15', a_datetime = '2024-02-29 13:14:15', a_timestamp = a_datetime,
  a_year = 2024, a_char = 'ab', a_varchar = 'it''s \\ 订单 😀', a_text = REPEAT('x', 70000), a_binary = x'00ff275c',
  a_varbinary = 0x8000, a_blob = REPEAT(x'0027ff', 25600), an_enum = 'large', a_set = 'a,c', a_json = '{"a": [1, 2]}',
  a_geometry = POINT(1, 2)
WHERE id < 5;
