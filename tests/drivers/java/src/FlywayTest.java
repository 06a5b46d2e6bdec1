import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.Map;
import javax.sql.DataSource;
import org.flywaydb.core.Flyway;
import org.flywaydb.core.api.FlywayException;
import org.junit.jupiter.api.Test;

class FlywayTest {
    private static final String TOTAL = "SELECT SUM(amount) FROM orders WHERE note = 'none'";

    private static Flyway endingWith(String lastStep, DataSource pool) throws Exception {
        var placeholders = Map.of("samples_table", Target.statements("schema.sql")[3], "last_step", lastStep);
        return Flyway.configure().dataSource(pool).locations("filesystem:migrations").placeholders(placeholders)
            .cleanDisabled(false).load();
    }

    @Test
    void cleansMigratesRollsBackRepairsAndValidates() throws Exception {
        try (var pool = Target.matchingPool(""); var connection = pool.getConnection()) {
            var flyway = endingWith("DO 0", pool);
            flyway.clean();
            assertEquals(4, flyway.migrate().migrationsExecuted);
            flyway.clean();
            assertNull(Target.value(connection, "SHOW TABLES"));

            assertThrows(FlywayException.class, endingWith("DELETE FROM customers", pool)::migrate);
            assertEquals("20", Target.value(connection, TOTAL));
            flyway.repair();
            assertEquals(1, flyway.migrate().migrationsExecuted);
            assertEquals(0, flyway.migrate().migrationsExecuted);
            flyway.validate();
            assertEquals("27", Target.value(connection, TOTAL));
            JdbcTest.assertHasSamples(connection);
        }
    }
}
