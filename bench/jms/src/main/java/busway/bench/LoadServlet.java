package busway.bench;

import jakarta.jms.ConnectionFactory;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import javax.naming.InitialContext;

/** Runs a load through the application server's own messaging engine, whose CPU time cannot be told from ours. */
@WebServlet("/load")
public final class LoadServlet extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        String answer;
        try {
            ConnectionFactory factory = InitialContext.doLookup("jms/cf");
            answer = new Load(factory, request::getParameter).run(() -> 0);
        } catch (Exception e) {
            answer = e.toString();
            response.setStatus(HttpServletResponse.SC_INTERNAL_SERVER_ERROR);
        }
        response.setContentType("text/plain");
        response.getWriter().print(answer);
    }
}
