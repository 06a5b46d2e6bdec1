import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.persistence.CascadeType;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.JoinColumn;
import jakarta.persistence.LockModeType;
import jakarta.persistence.ManyToOne;
import jakarta.persistence.OneToMany;
import jakarta.persistence.OptimisticLockException;
import jakarta.persistence.Table;
import jakarta.persistence.Version;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import org.junit.jupiter.api.Test;

class HibernateTest {
    @Entity(name = "Customer")
    @Table(name = "customers")
    static class Customer {
        @Id
        @GeneratedValue(strategy = GenerationType.IDENTITY)
        Long id;
        @Version
        int version;
        String name;
        @OneToMany(mappedBy = "customer", cascade = CascadeType.ALL)
        List<Purchase> purchases = new ArrayList<>();
    }

    @Entity(name = "Purchase")
    @Table(name = "orders")
    static class Purchase {
        @Id
        @GeneratedValue(strategy = GenerationType.IDENTITY)
        Long id;
        @ManyToOne(optional = false)
        @JoinColumn(name = "customer_id")
        Customer customer;
        int amount;
    }

    private static SessionFactory open(DataSource pool, String schemaAction, Class<?>... entities) {
        var configuration = new Configuration().addAnnotatedClasses(entities)
            .setProperty("hibernate.hbm2ddl.auto", schemaAction)
            .setProperty("hibernate.hbm2ddl.halt_on_error", true)
            .setProperty("hibernate.jdbc.batch_size", 20);
        configuration.getProperties().put("jakarta.persistence.nonJtaDataSource", pool);
        return configuration.buildSessionFactory();
    }

    @Test
    void works() throws Exception {
        try (var pool = Target.matchingPool("rewriteBatchedStatements=true")) {
            Target.run(pool, Target.statements("schema.sql"));
            try (var factory = open(pool, "none", Sample.class)) {
                factory.inTransaction(session -> Sample.all().forEach(session::persist));
                Sample.assertRead(read -> factory.fromSession(session ->
                    session.createNativeQuery(read, Sample.class).list()));
            }
            Target.run(pool, "DROP TABLE orders, customers");
            // The second finds its tables and its foreign key, or else fails to make them again.
            open(pool, "update", Customer.class, Purchase.class).close();
            open(pool, "update", Customer.class, Purchase.class).close();
            try (var factory = open(pool, "validate", Customer.class, Purchase.class)) {
                fill(factory);
                change(factory);
                factory.inSession(session -> {
                    var query = session.createSelectionQuery(
                        "select c.name from Purchase p join p.customer c order by p.amount", String.class);
                    assertEquals(9, query.getResultCount());
                    assertEquals(List.of("C3", "C4"), query.setFirstResult(2).setMaxResults(2).list());
                });
            }
        }
    }

    private static void fill(SessionFactory factory) {
        factory.inTransaction(session -> {
            for (int n = 0; n < 10; n++) {
                var purchase = new Purchase();
                purchase.amount = n;
                purchase.customer = new Customer();
                purchase.customer.name = "c" + n;
                purchase.customer.purchases.add(purchase);
                session.persist(purchase.customer);
            }
        });
    }

    private static void change(SessionFactory factory) {
        var all = "from Customer order by name";
        var stale = factory.fromSession(session -> session.createSelectionQuery(all, Customer.class).list().get(5));
        factory.inTransaction(session -> {
            var query = session.createSelectionQuery(all, Customer.class);
            var customers = query.setLockMode(LockModeType.PESSIMISTIC_WRITE).list();
            customers.forEach(customer -> customer.name = customer.name.toUpperCase());
            session.remove(customers.get(0));
        });
        assertThrows(OptimisticLockException.class, () -> factory.inTransaction(session -> {
            assertEquals(9, session.createMutationQuery("delete from Purchase").executeUpdate());
            session.merge(stale);
        }));
    }
}
