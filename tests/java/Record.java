import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.Properties;
import java.util.stream.Collectors;

/** Runs a Debezium engine for each properties file, and prints each message as a line of JSON. */
public class Record {
  static void print(ChangeEvent<String, String> event) {
    String headers =
        event.headers().stream().map(header -> "\"" + header.getKey() + "\"").collect(Collectors.joining(","));
    System.out.println(
        String.format(
            "{\"topic\":\"%s\",\"key\":%s,\"value\":%s,\"headers\":[%s]}",
            event.destination(), event.key(), event.value(), headers));
  }

  public static void main(String[] files) throws Exception {
    for (String file : files) {
      Properties properties = new Properties();
      properties.load(new FileReader(file));
      var engine = DebeziumEngine.create(Json.class, Json.class, Json.class);
      new Thread(engine.using(properties).notifying(Record::print).build()).start();
    }
  }
}
