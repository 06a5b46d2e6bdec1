import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mysql.cj.jdbc.JdbcConnection;
import java.io.ByteArrayInputStream;
import java.math.BigInteger;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLIntegrityConstraintViolationException;
import java.sql.SQLTimeoutException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Connector/J behind HikariCP. */
class JdbcTest {
    @ParameterizedTest
    @ValueSource(strings = {
        "useServerPrepStmts=false&sslMode=DISABLED",
        "useServerPrepStmts=true&cachePrepStmts=true&emulateUnsupportedPstmts=false&useInformationSchema=false",
        "useServerPrepStmts=false&rewriteBatchedStatements=true&useLocalSessionState=true",
        "useServerPrepStmts=true&rewriteBatchedStatements=true",
        "useCursorFetch=true&defaultFetchSize=3&useCompression=true&sslMode=REQUIRED",
    })
    void works(String options) throws Exception {
        try (var pool = Target.pool("characterEncoding=UTF-8&" + options); var connection = pool.getConnection()) {
            Target.run(pool, Target.statements("schema.sql"));
            crud(connection);
            batchesAndPages(connection);
            everyType(connection);
            metadata(connection);
            streaming(connection);
        }
    }

    private static void crud(Connection connection) throws SQLException {
        var insert = connection.prepareStatement("INSERT INTO customers (name) VALUES (?)", new String[] {"id"});
        insert.setString(1, "Ann");
        assertEquals(1, insert.executeUpdate());
        var key = Target.column(insert.getGeneratedKeys(), "GENERATED_KEY").get(0);
        // An updatable result writes its own SQL from the columns' origins.
        var rows = connection.createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE)
            .executeQuery("SELECT id, name FROM customers");
        assertTrue(rows.next());
        rows.updateString("name", "Anne");
        rows.updateRow();
        assertEquals(key, Target.value(connection, "SELECT id FROM customers WHERE name = 'Anne'"));
        assertEquals(1, connection.createStatement().executeUpdate("DELETE FROM customers WHERE id = " + key));
    }

    private static void batchesAndPages(Connection connection) throws SQLException {
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        connection.setAutoCommit(false);
        var customers =
            connection.prepareStatement("INSERT INTO customers (name) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
        for (int n = 0; n < 10; n++) {
            customers.setString(1, "c" + n);
            customers.addBatch();
        }
        customers.executeBatch();
        var keys = Target.column(customers.getGeneratedKeys(), "GENERATED_KEY");
        var stored = connection.createStatement().executeQuery("SELECT id FROM customers ORDER BY name");
        assertEquals(keys, Target.column(stored, "id"));
        var insert = connection.prepareStatement("INSERT INTO orders (customer_id, amount) VALUES (?, 0)");
        var update = connection.prepareStatement("UPDATE orders SET amount = ? WHERE customer_id = ?");
        for (int n = 0; n < 10; n++) {
            insert.setLong(1, Long.parseLong(keys.get(n)));
            insert.addBatch();
            update.setInt(1, n);
            update.setString(2, keys.get(n));
            update.addBatch();
        }
        insert.executeBatch();
        assertArrayEquals(new int[] {1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, update.executeBatch());
        var savepoint = connection.setSavepoint();
        assertEquals(10, connection.createStatement().executeUpdate("DELETE FROM orders"));
        connection.rollback(savepoint);
        assertThrows(SQLIntegrityConstraintViolationException.class,
            () -> connection.createStatement().executeUpdate("DELETE FROM customers"));
        connection.commit();

        connection.setReadOnly(true);
        var page = connection.prepareStatement("SELECT customer_id FROM orders ORDER BY amount LIMIT ?, ?");
        page.setInt(1, 3);
        page.setInt(2, 4);
        assertEquals(keys.subList(3, 7), Target.column(page.executeQuery(), "customer_id"));
        var first = connection.prepareStatement("SELECT customer_id FROM orders ORDER BY amount");
        first.setMaxRows(2);
        assertEquals(keys.subList(0, 2), Target.column(first.executeQuery(), "customer_id"));
        assertEquals("10", Target.value(connection, "SELECT COUNT(*) FROM orders"));
        connection.setAutoCommit(true);
        connection.setReadOnly(false);
    }

    private static void everyType(Connection connection) throws Exception {
        var insert = connection.prepareStatement("INSERT INTO samples VALUES (?" + ", ?".repeat(26) + ")");
        for (var sample : Sample.all()) {
            insert.setLong(1, sample.id);
            int at = 2;
            for (var value : sample.values()) {
                if (value != null && value == sample.a_blob) {
                    insert.setBinaryStream(at++, new ByteArrayInputStream(sample.a_blob));
                } else if (value instanceof BigInteger unsigned) {
                    insert.setString(at++, unsigned.toString());
                } else {
                    insert.setObject(at++, value);
                }
            }
            insert.addBatch();
        }
        insert.executeBatch();
        assertHasSamples(connection);
    }

    static void assertHasSamples(Connection connection) throws Exception {
        var full = new Sample().values();
        for (var read : Target.statements("sample_reads.sql")) {
            var rows = connection.prepareStatement(read).executeQuery();
            for (var expected : List.of(full, new Object[full.length])) {
                assertTrue(rows.next());
                var cells = new Object[full.length];
                for (int at = 0; at < cells.length; at++) {
                    cells[at] = rows.getObject(at + 2) == null ? null : rows.getObject(at + 2, full[at].getClass());
                }
                assertArrayEquals(expected, cells, read);
            }
            assertFalse(rows.next());
        }
    }

    private static void streaming(Connection connection) throws SQLException {
        var statement = connection.createStatement();
        statement.setFetchSize(Integer.MIN_VALUE);
        assertEquals(10, Target.column(statement.executeQuery("SELECT id FROM orders"), "id").size());
    }

    /** The driver sends KILL QUERY over a second connection. */
    @Test
    void timesOut() throws Exception {
        try (var pool = Target.pool(""); var connection = pool.getConnection()) {
            Target.run(pool, Target.statements("schema.sql"));
            batchesAndPages(connection);
            var slow = connection.unwrap(JdbcConnection.class).prepareStatement("SELECT SLEEP(600) FROM orders");
            slow.setQueryTimeout(1);
            assertThrows(SQLTimeoutException.class, slow::executeQuery);
            assertEquals("10", Target.value(connection, "SELECT COUNT(*) FROM orders"));
        }
    }

    private static void metadata(Connection connection) throws SQLException {
        var about = connection.getMetaData();
        var name = connection.getCatalog();
        assertTrue(Target.column(about.getCatalogs(), "TABLE_CAT").contains(Target.NAME));
        assertEquals(List.of("customers", "orders"),
            Target.column(about.getTables(name, null, "%ers%", null), "TABLE_NAME"));
        assertEquals(List.of("id", "customer_id", "amount"),
            Target.column(about.getColumns(name, null, "orders", "%"), "COLUMN_NAME"));
        assertEquals(List.of("orders"), Target.column(about.getPrimaryKeys(name, null, "orders"), "TABLE_NAME"));
        assertEquals(List.of("PRIMARY", "of_customer"),
            Target.column(about.getIndexInfo(name, null, "orders", false, true), "INDEX_NAME"));
        assertEquals(List.of("customers"), Target.column(about.getImportedKeys(name, null, "orders"), "PKTABLE_NAME"));
        assertEquals(List.of(name), Target.column(about.getExportedKeys(name, null, "customers"), "FKTABLE_CAT"));
    }
}
