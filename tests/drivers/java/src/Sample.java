import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.lang.reflect.Field;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.junit.platform.commons.support.ReflectionSupport;

/** A value of every column type. The fields have the columns' names and order. */
@Entity
@Table(name = "samples")
class Sample {
    // Connector/J takes MariaDB for MySQL 5.5, and sends it no fractions of a second.
    private static final LocalDateTime MOMENT = LocalDateTime.of(2024, 2, 29, 13, 14, 15);

    @Id
    Long id;
    Byte a_tinyint = -128;
    Boolean a_boolean = true;
    Short a_smallint = -32768;
    Integer a_mediumint = -8388608;
    Integer an_int = Integer.MIN_VALUE;
    Long a_bigint = Long.MIN_VALUE;
    BigInteger an_unsigned = new BigInteger("18446744073709551615");
    BigDecimal a_decimal = new BigDecimal("12345678901234567890.0123456789");
    Float a_float = 1.5f;
    Double a_double = Math.PI;
    Long a_bit = 258L;
    LocalDate a_date = LocalDate.from(MOMENT);
    LocalTime a_time = LocalTime.from(MOMENT);
    LocalDateTime a_datetime = MOMENT;
    LocalDateTime a_timestamp = MOMENT;
    Short a_year = 2024;
    String a_char = "ab";
    String a_varchar = "it's \\ 订单 😀";
    String a_text = "x".repeat(70_000);
    byte[] a_binary = {0, -1, 39, 92};
    byte[] a_varbinary = {-128, 0};
    byte[] a_blob = HexFormat.of().parseHex("0027ff".repeat(25_600));
    String an_enum = "large";
    String a_set = "a,c";
    String a_json = "{\"a\": [1, 2]}";
    byte[] a_geometry = HexFormat.of().parseHex("000000000101000000000000000000f03f0000000000000040");

    /** The rows that sample_reads.sql expects. */
    static List<Sample> all() {
        return LongStream.rangeClosed(1, 5).mapToObj(id -> {
            var sample = new Sample();
            sample.id = id;
            for (var field : id == 5 ? valueFields() : List.<Field>of()) {
                try {
                    field.set(sample, null);
                } catch (IllegalAccessException error) {
                    throw new AssertionError(error);
                }
            }
            return sample;
        }).toList();
    }

    static void assertRead(Function<String, List<Sample>> query) throws Exception {
        for (var read : Target.statements("sample_reads.sql")) {
            var rows = query.apply(read);
            assertEquals(2, rows.size(), read);
            assertArrayEquals(all().get(0).values(), rows.get(0).values(), read);
            assertArrayEquals(all().get(4).values(), rows.get(1).values(), read);
        }
    }

    /** All cells but the id. */
    Object[] values() {
        return valueFields().stream()
            .map(field -> ReflectionSupport.tryToReadFieldValue(field, this).getOrThrow(IllegalStateException::new))
            .toArray();
    }

    private static List<Field> valueFields() {
        return Arrays.stream(Sample.class.getDeclaredFields()).filter(each -> each.getName().startsWith("a")).toList();
    }
}
