import java.util.ArrayList;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Runs each argument as streaming SQL, and prints the rows that each query is left with, separated by tabs. */
class FlinkRecipe {
    public static void main(String[] statements) {
        Configuration settings = new Configuration();
        settings.setString("parallelism.default", "1");
        settings.setString("rest.bind-address", "127.0.0.1");
        settings.setString("jobmanager.bind-host", "127.0.0.1");
        settings.setString("taskmanager.bind-host", "127.0.0.1");
        TableEnvironment flink = TableEnvironment.create(settings);
        for (String statement : statements) {
            TableResult result = flink.executeSql(statement);
            if (result.getJobClient().isPresent()) {
                finalRows(result).forEach(System.out::println);
            }
        }
    }

    /** A streaming query takes back the rows that it has to correct. */
    private static List<String> finalRows(TableResult result) {
        List<String> rows = new ArrayList<>();
        result.collect().forEachRemaining(row -> {
            if (row.getKind() == RowKind.INSERT || row.getKind() == RowKind.UPDATE_AFTER) {
                rows.add(text(row));
            } else {
                rows.remove(text(row));
            }
        });
        return rows;
    }

    private static String text(Row row) {
        List<String> fields = new ArrayList<>();
        for (int place = 0; place < row.getArity(); place++) {
            fields.add(row.getField(place) == null ? "" : row.getField(place).toString());
        }
        return String.join("\t", fields);
    }
}
