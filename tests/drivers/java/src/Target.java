import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;

/** The database under test. */
final class Target {
    static final String NAME = System.getenv("RHUMB_DATABASE");

    private Target() {
    }

    static HikariDataSource pool(String options) {
        return pool("mysql", options);
    }

    /** With the driver of the server's own maker, which tools choose their dialect by. */
    static HikariDataSource matchingPool(String options) throws SQLException {
        try (var pool = pool(""); var connection = pool.getConnection()) {
            return pool(value(connection, "SELECT VERSION()").contains("MariaDB") ? "mariadb" : "mysql", options);
        }
    }

    private static HikariDataSource pool(String driver, String options) {
        var pool = new HikariDataSource();
        pool.setJdbcUrl("jdbc:" + driver + "://127.0.0.1:" + System.getenv("RHUMB_PORT") + "/" + NAME + "?" + options);
        pool.setUsername(NAME);
        pool.setPassword(NAME);
        pool.setMaximumPoolSize(3);
        return pool;
    }

    static String[] statements(String file) throws IOException {
        return Files.readString(Path.of("..", file)).split(";\n");
    }

    static void run(DataSource pool, String... statements) throws SQLException {
        try (var connection = pool.getConnection(); var statement = connection.createStatement()) {
            for (var sql : statements) {
                statement.execute(sql);
            }
        }
    }

    /** One column of all rows, as text. */
    static List<String> column(ResultSet rows, String name) throws SQLException {
        try (rows) {
            var cells = new ArrayList<String>();
            while (rows.next()) {
                cells.add(rows.getString(name));
            }
            return cells;
        }
    }

    static String value(Connection connection, String sql) throws SQLException {
        try (var statement = connection.prepareStatement(sql); var rows = statement.executeQuery()) {
            return rows.next() ? rows.getString(1) : null;
        }
    }
}
