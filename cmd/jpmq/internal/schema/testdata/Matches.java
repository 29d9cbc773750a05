import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

/** Prints whether the pattern in the first file is found in each of the others, as a JSON Schema validator would ask. */
final class Matches {
    public static void main(String[] files) throws Exception {
        Pattern pattern = Pattern.compile(Files.readString(Path.of(files[0])));
        for (int i = 1; i < files.length; i++) {
            System.out.println(pattern.matcher(Files.readString(Path.of(files[i]))).find());
        }
    }
}
