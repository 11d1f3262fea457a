package busway.ibm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Java's EBCDIC code pages agree with Busway's, in which ibm_test.go has read every byte that is not a control. */
class CodePagesTest {
    private static final int BLANK = 0x40;

    @ParameterizedTest
    @ValueSource(ints = {
        37, 273, 277, 278, 280, 284, 285, 297, 500, 871, 1047,
        1140, 1141, 1142, 1143, 1144, 1145, 1146, 1147, 1148, 1149
    })
    void agrees(int ccsid) throws Exception {
        var codes = new byte[256 - BLANK];
        for (int i = 0; i < codes.length; i++) {
            codes[i] = (byte) (BLANK + i);
        }
        assertEquals(new String(codes, Charset.forName("cp%03d".formatted(ccsid))),
            Files.readString(Path.of(System.getProperty("busway.exchange"), "page-" + ccsid)));
    }
}
