package billing;

import com.google.gson.Gson;
import jakarta.jms.ConnectionFactory;
import java.util.List;
import java.util.Map;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.messaging.handler.annotation.SendTo;

@SpringBootApplication
public class Billing {
    record Order(long id, List<Line> lines) {}

    record Line(int amout, double price) {}

    public static void main(String[] args) {
        SpringApplication.run(Billing.class, args);
    }

    @Bean
    ConnectionFactory connectionFactory(@Value("${jpmq.url}") String url) {
        return new JmsConnectionFactory(url + "?jms.prefetchPolicy.all=0"); // always the best order that waits
    }

    @JmsListener(destination = "orders?sp=COUNT(lines) > 1&of=date ASC")
    @SendTo("invoices")
    Map<String, Object> invoice(String json) {
        Order order = new Gson().fromJson(json, Order.class);
        double total = order.lines().stream().mapToDouble(line -> line.amout() * line.price()).sum();
        return Map.of("order_id", order.id(), "total", total);
    }
}
