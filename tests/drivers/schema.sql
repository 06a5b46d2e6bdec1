DROP TABLE IF EXISTS orders, customers, samples;
CREATE TABLE customers (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(40) NOT NULL
) CHARSET utf8mb4;
CREATE TABLE orders (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  customer_id BIGINT NOT NULL,
  amount INT NOT NULL,
  CONSTRAINT of_customer FOREIGN KEY (customer_id) REFERENCES customers (id)
);
CREATE TABLE samples (
  id BIGINT PRIMARY KEY,
  a_tinyint TINYINT, a_boolean BOOLEAN, a_smallint SMALLINT, a_mediumint MEDIUMINT, an_int INT, a_bigint BIGINT,
  an_unsigned BIGINT UNSIGNED, a_decimal DECIMAL(30, 10), a_float FLOAT, a_double DOUBLE, a_bit BIT(16),
  a_date DATE, a_time TIME(6), a_datetime DATETIME(6), a_timestamp TIMESTAMP(6) NULL, a_year YEAR,
  a_char CHAR(4), a_varchar VARCHAR(40), a_text MEDIUMTEXT, a_binary BINARY(4), a_varbinary VARBINARY(8),
  a_blob LONGBLOB, an_enum ENUM('small', 'large'), a_set SET('a', 'b', 'c'), a_json JSON, a_geometry GEOMETRY
) CHARSET utf8mb4;
