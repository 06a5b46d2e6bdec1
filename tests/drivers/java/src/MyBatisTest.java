import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.ibatis.annotations.Delete;
import org.apache.ibatis.annotations.Insert;
import org.apache.ibatis.annotations.Options;
import org.apache.ibatis.annotations.Param;
import org.apache.ibatis.annotations.Select;
import org.apache.ibatis.annotations.SelectKey;
import org.apache.ibatis.annotations.Update;
import org.apache.ibatis.mapping.Environment;
import org.apache.ibatis.session.Configuration;
import org.apache.ibatis.session.ExecutorType;
import org.apache.ibatis.session.SqlSessionFactoryBuilder;
import org.apache.ibatis.transaction.jdbc.JdbcTransactionFactory;
import org.junit.jupiter.api.Test;

class MyBatisTest {
    static final class Customer {
        Long id;
        String name;

        static Customer named(String name) {
            var customer = new Customer();
            customer.name = name;
            return customer;
        }
    }

    interface Shop {
        @Insert("INSERT INTO customers (name) VALUES (#{name})")
        @SelectKey(statement = "SELECT LAST_INSERT_ID()", keyProperty = "id", before = false, resultType = Long.class)
        void add(Customer customer);

        @Insert("<script>INSERT INTO customers (name) VALUES"
            + "<foreach collection='list' item='each' separator=','>(#{each.name})</foreach></script>")
        @Options(useGeneratedKeys = true, keyProperty = "id")
        void addAll(List<Customer> list);

        @Insert("INSERT INTO orders (customer_id, amount) VALUES (#{customer}, #{amount})")
        void order(long customer, int amount);

        @Select("SELECT * FROM customers WHERE id = #{id}")
        Customer find(long id);

        @Update("UPDATE customers SET name = #{name} WHERE id = #{id}")
        int rename(long id, String name);

        @Delete("DELETE FROM customers WHERE id = #{id}")
        int remove(long id);

        @Select("SELECT c.name FROM customers c JOIN orders o ON o.customer_id = c.id"
            + " ORDER BY o.amount DESC LIMIT #{offset}, #{size}")
        List<String> page(int offset, int size);

        @Select("SELECT COUNT(0) FROM (SELECT DISTINCT amount FROM orders) table_count")
        int count();

        @Insert("<script>INSERT INTO samples VALUES (#{id},"
            + "<foreach collection='values' item='each' separator=','>#{each}</foreach>)</script>")
        void addSample(long id, Object[] values);

        @Select("${read}")
        List<Sample> samples(@Param("read") String read);
    }

    @Test
    void works() throws Exception {
        try (var pool = Target.pool("rewriteBatchedStatements=true")) {
            Target.run(pool, Target.statements("schema.sql"));
            var configuration = new Configuration(new Environment("test", new JdbcTransactionFactory(), pool));
            configuration.setCallSettersOnNulls(true);
            configuration.addMapper(Shop.class);
            var factory = new SqlSessionFactoryBuilder().build(configuration);
            var customers = IntStream.range(0, 10).mapToObj(n -> Customer.named("c" + n)).toList();
            try (var session = factory.openSession()) {
                var shop = session.getMapper(Shop.class);
                var ann = Customer.named("Ann");
                shop.add(ann);
                shop.addAll(customers);
                session.commit();
                assertEquals(1, shop.rename(ann.id, "Anne"));
                assertEquals(1, shop.remove(customers.get(7).id));
                assertNull(shop.find(customers.get(7).id));
                session.rollback();
                assertEquals("Ann", shop.find(ann.id).name);
                assertEquals("c7", shop.find(customers.get(7).id).name);
            }
            try (var session = factory.openSession(ExecutorType.BATCH)) {
                var shop = session.getMapper(Shop.class);
                IntStream.range(0, 10).forEach(n -> shop.order(customers.get(n).id, n));
                session.commit();
                assertEquals(List.of("c7", "c6", "c5"), shop.page(2, 3));
                assertEquals(10, shop.count());
                Sample.all().forEach(sample -> shop.addSample(sample.id, sample.values()));
                Sample.assertRead(shop::samples);
            }
        }
    }
}
