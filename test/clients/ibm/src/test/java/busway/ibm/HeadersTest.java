package busway.ibm;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.constants.CMQC;
import com.ibm.mq.headers.MQDLH;
import com.ibm.mq.headers.MQMD1;
import com.ibm.mq.headers.MQMDE;
import com.ibm.mq.headers.MQRFH2;
import com.ibm.mq.headers.MQXQH;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;

/** IBM's header classes read the messages that ibm_test.go has written, and write the ones that it then reads. */
@ParameterizedClass
@CsvSource({"273, 819", "546, 819", "273, 500", "546, 37", "546, 1208"})
record HeadersTest(int encoding, int ccsid) {
    private static final String TEXT = "a <b> & 'é' \"日\"";

    private Path file(String writer) {
        return Path.of(System.getProperty("busway.exchange"), writer + "-" + encoding + "-" + ccsid);
    }

    private static byte[] id(String text) {
        return Arrays.copyOf(text.getBytes(UTF_8), CMQC.MQ_MSG_ID_LENGTH);
    }

    private static List<String> trimmed(String... fields) {
        return Arrays.stream(fields).map(String::stripTrailing).toList();
    }

    @Test
    void readsWhatBuswayWrote() throws Exception {
        var in = new DataInputStream(new ByteArrayInputStream(Files.readAllBytes(file("busway"))));
        var xqh = new MQXQH(in, encoding, ccsid);
        assertEquals(List.of("DEAD.Q", "QM2"), trimmed(xqh.getRemoteQName(), xqh.getRemoteQMgrName()));

        MQMD1 md = xqh.getMsgDesc();
        assertEquals(List.of(1, CMQC.MQMT_REQUEST, 600, 6, CMQC.MQPER_PERSISTENT, 0, CMQC.MQAT_SIB),
            List.of(md.getVersion(), md.getMsgType(), md.getExpiry(), md.getPriority(), md.getPersistence(),
                md.getBackoutCount(), md.getPutApplType()));
        assertEquals(CMQC.MQRO_COD_WITH_DATA | CMQC.MQRO_PASS_CORREL_ID, md.getReport());
        assertArrayEquals(id("request-1"), md.getMsgId());
        assertArrayEquals(id("order-1"), md.getCorrelId());
        assertEquals(List.of("REPLIES@QM1", "BUS1", "bob", "BUS1", "20270115", "08000012"),
            trimmed(md.getReplyToQ(), md.getReplyToQMgr(), md.getUserIdentifier(), md.getPutApplName(),
                md.getPutDate(), md.getPutTime()));

        assertEquals(CMQC.MQFMT_MD_EXTENSION, md.getFormat());
        var mde = new MQMDE(in, md.getEncoding(), md.getCodedCharSetId());
        assertArrayEquals(id("batch"), mde.getGroupId());
        assertEquals(List.of(CMQC.MQMDE_LENGTH_2, 2, 0, CMQC.MQMF_MSG_IN_GROUP, CMQC.MQOL_UNDEFINED),
            List.of(mde.getStrucLength(), mde.getMsgSeqNumber(), mde.getOffset(), mde.getMsgFlags(),
                mde.getOriginalLength()));

        assertEquals(CMQC.MQFMT_DEAD_LETTER_HEADER, mde.getFormat());
        var dlh = new MQDLH(in, mde.getEncoding(), mde.getCodedCharSetId());
        assertEquals(CMQC.MQRC_BACKOUT_THRESHOLD_REACHED, dlh.getReason());
        assertEquals(List.of("ORDERS", "BUS1", "BUS1", "20270115", "08000012"),
            trimmed(dlh.getDestQName(), dlh.getDestQMgrName(), dlh.getPutApplName(), dlh.getPutDate(),
                dlh.getPutTime()));

        assertEquals(CMQC.MQFMT_RF_HEADER_2, dlh.getFormat());
        var rfh2 = new MQRFH2(in, dlh.getEncoding(), dlh.getCodedCharSetId());
        assertEquals("jms_text", rfh2.getFieldValue("mcd", "Msd"));
        assertEquals("queue://BUS1/REPLIES@QM1", rfh2.getFieldValue("jms", "Rto"));
        assertEquals("order-1", rfh2.getFieldValue("jms", "Cid"));
        assertEquals(TEXT, rfh2.getFieldValue("usr", "text"));
        assertEquals(true, rfh2.getFieldValue("usr", "flag"));
        assertEquals((byte) -1, rfh2.getFieldValue("usr", "i1"));
        assertEquals((short) -2, rfh2.getFieldValue("usr", "i2"));
        assertEquals(-4, rfh2.getFieldValue("usr", "i4"));
        assertEquals(Long.MIN_VALUE, rfh2.getFieldValue("usr", "i8"));
        assertEquals(0.1f, rfh2.getFieldValue("usr", "r4"));
        assertEquals(1e300, rfh2.getFieldValue("usr", "r8"));
        assertArrayEquals(new byte[] {0, -85}, rfh2.getBytesFieldValue("usr", "raw"));
        assertEquals("dollar", rfh2.getFieldValue("usr", "a$b"));

        assertEquals(List.of(CMQC.MQFMT_STRING, 1208), List.of(rfh2.getFormat(), rfh2.getCodedCharSetId()));
        assertEquals(TEXT, new String(in.readAllBytes(), UTF_8));
    }

    @Test
    void writesWhatBuswayWillRead() throws Exception {
        var xqh = new MQXQH();
        xqh.setRemoteQName("ORDERS");
        xqh.setRemoteQMgrName("BUS1");
        var md = new MQMD1();
        md.setFormat(CMQC.MQFMT_MD_EXTENSION);
        md.setEncoding(encoding);
        md.setCodedCharSetId(ccsid);
        md.setExpiry(600);
        md.setPriority(6);
        md.setPersistence(CMQC.MQPER_PERSISTENT);
        md.setMsgId(id("request-1"));
        md.setCorrelId(id("order-1"));
        md.setReplyToQ("REPLIES");
        md.setReplyToQMgr("QM1");
        md.setUserIdentifier("bob");
        md.setPutDate("20270115");
        md.setPutTime("08000012");
        xqh.setMsgDesc(md);

        var mde = new MQMDE();
        mde.setFormat(CMQC.MQFMT_DEAD_LETTER_HEADER);
        mde.setEncoding(encoding);
        mde.setCodedCharSetId(ccsid);
        mde.setGroupId(id("batch"));
        mde.setMsgSeqNumber(2);
        mde.setMsgFlags(CMQC.MQMF_LAST_MSG_IN_GROUP);

        var dlh = new MQDLH();
        dlh.setFormat(CMQC.MQFMT_RF_HEADER_2);
        dlh.setEncoding(encoding);
        dlh.setCodedCharSetId(CMQC.MQCCSI_INHERIT);
        dlh.setReason(CMQC.MQRC_Q_FULL);
        dlh.setDestQName("FULL.Q");

        var rfh2 = new MQRFH2();
        rfh2.setFormat(CMQC.MQFMT_STRING);
        rfh2.setEncoding(encoding);
        rfh2.setCodedCharSetId(1208);
        rfh2.setFieldValue("mcd", "Msd", "jms_text");
        rfh2.setFieldValue("usr", "text", TEXT);
        rfh2.setFieldValue("usr", "flag", true, true);
        rfh2.setFieldValue("usr", "i1", (byte) -1, true);
        rfh2.setShortFieldValue("usr", "i2", (short) -2);
        rfh2.setIntFieldValue("usr", "i4", -4);
        rfh2.setLongFieldValue("usr", "i8", Long.MIN_VALUE);
        rfh2.setFloatFieldValue("usr", "r4", 0.1f);
        rfh2.setDoubleFieldValue("usr", "r8", 1e300);
        rfh2.setFieldValue("usr", "raw", new byte[] {0, -85}, true);
        rfh2.setFieldValue("usr", "a$b", "dollar");

        try (var out = new DataOutputStream(Files.newOutputStream(file("ibm")))) {
            xqh.write(out, encoding, ccsid);
            mde.write(out, encoding, ccsid);
            dlh.write(out, encoding, ccsid);
            rfh2.write(out, encoding, ccsid);
            out.write(TEXT.getBytes(UTF_8));
        }
    }
}
