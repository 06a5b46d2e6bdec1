import static org.quartz.JobBuilder.newJob;
import static org.quartz.TriggerBuilder.newTrigger;

import java.io.BufferedReader;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Date;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.quartz.CronScheduleBuilder;
import org.quartz.Job;
import org.quartz.JobDetail;
import org.quartz.JobExecutionContext;
import org.quartz.Scheduler;
import org.quartz.Trigger;
import org.quartz.impl.StdSchedulerFactory;

/**
 * One member of a Quartz cluster, for the benchmark. Its arguments are a JDBC URL, its threads, and "first" for the one
 * that creates the tables. It takes lines of "prefix|count|cron", and prints a line for each fire.
 */
public final class Node {
    private static final String TABLES = "/org/quartz/impl/jdbcjobstore/tables_mysql_innodb.sql";
    private static final BlockingQueue<String> LINES = new LinkedBlockingQueue<>();

    private Node() {
    }

    /** Notes when it began. One whose name begins with "held" does not return. */
    public static final class Handler implements Job {
        public Handler() {
        }

        @Override
        public void execute(JobExecutionContext context) {
            long now = ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
            String name = context.getJobDetail().getKey().getName();
            LINES.add("fired " + name + " " + context.getScheduledFireTime().getTime() * 1000 + " " + now);
            try {
                Thread.sleep(name.startsWith("held") && !context.isRecovering() ? Long.MAX_VALUE : 0);
            } catch (InterruptedException interruption) {
                Thread.currentThread().interrupt();
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[2].equals("first")) {
            createTables(arguments[0]);
        }
        Scheduler scheduler = new StdSchedulerFactory(settings(arguments[0], arguments[1])).getScheduler();
        scheduler.start();
        new Thread(Node::print).start();
        LINES.add("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            add(scheduler, line.split("\\|"));
            LINES.add("ready");
        }
        System.exit(0);
    }

    private static Properties settings(String url, String threads) {
        Properties settings = new Properties();
        Map.ofEntries(
            Map.entry("scheduler.instanceId", "AUTO"),
            Map.entry("scheduler.idleWaitTime", "1000"),
            Map.entry("scheduler.batchTriggerAcquisitionMaxCount", threads),
            Map.entry("threadPool.threadCount", threads),
            Map.entry("jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX"),
            Map.entry("jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore.StdJDBCDelegate"),
            Map.entry("jobStore.isClustered", "true"),
            Map.entry("jobStore.clusterCheckinInterval", "1000"),
            Map.entry("jobStore.acquireTriggersWithinLock", "true"),
            Map.entry("jobStore.useProperties", "true"),
            Map.entry("jobStore.dataSource", "main"),
            Map.entry("dataSource.main.provider", "hikaricp"),
            Map.entry("dataSource.main.driver", "org.mariadb.jdbc.Driver"),
            Map.entry("dataSource.main.URL", url),
            Map.entry("dataSource.main.maxConnections", "8")
        ).forEach((key, value) -> settings.setProperty("org.quartz." + key, value));
        return settings;
    }

    private static void createTables(String url) throws Exception {
        try (InputStream script = Scheduler.class.getResourceAsStream(TABLES);
            Connection connection = DriverManager.getConnection(url + "&allowMultiQueries=true");
            Statement statement = connection.createStatement()) {
            statement.execute(new String(script.readAllBytes(), StandardCharsets.UTF_8).strip());
        }
    }

    private static void add(Scheduler scheduler, String[] order) throws Exception {
        Map<JobDetail, Set<? extends Trigger>> jobs = new HashMap<>();
        for (int number = 0; number < Integer.parseInt(order[1]); number++) {
            String name = order[0] + "-" + number;
            JobDetail job = newJob(Handler.class).withIdentity(name).requestRecovery().storeDurably().build();
            Trigger trigger = newTrigger().withIdentity(name).startAt(new Date())
                .withSchedule(CronScheduleBuilder.cronSchedule(order[2])).build();
            jobs.put(job, Set.of(trigger));
        }
        scheduler.scheduleJobs(jobs, true);
    }

    private static void print() {
        try {
            while (true) {
                System.out.println(LINES.take());
            }
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
        }
    }
}
