import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.text.ParseException;
import java.util.Date;
import java.util.StringJoiner;
import java.util.TimeZone;
import org.quartz.CronExpression;

/** Answers each line of "expression|zone|second|count" with the seconds at which Quartz fires next, or "refused". */
public final class NextTimes {
    private NextTimes() {
    }

    public static void main(String[] arguments) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        input.lines().map(line -> answer(line.split("\\|"))).forEach(System.out::println);
    }

    private static String answer(String[] question) {
        try {
            CronExpression cron = new CronExpression(question[0]);
            cron.setTimeZone(TimeZone.getTimeZone(question[1]));
            StringJoiner times = new StringJoiner(" ");
            Date time = cron.getTimeAfter(new Date(Long.parseLong(question[2]) * 1000));
            for (int left = Integer.parseInt(question[3]); left > 0 && time != null; left--) {
                times.add(Long.toString(time.getTime() / 1000));
                time = cron.getTimeAfter(time);
            }
            return times.toString();
        } catch (ParseException refusal) {
            return "refused";
        }
    }
}
