# Alert rules for Prometheus. They use the totals by kind and cause, which cover every point however many there are.
# `busway status` names the point, and docs/runbook.md has the remedy for each cause.
groups:
  - name: busway
    rules:
      - alert: BuswayEngineDown
        expr: up{job="busway"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The engine at {{ $labels.instance }} does not answer"

      - alert: BuswayMessagesStuck
        expr: busway_waiting_seconds{cause!~"delayed|no-consumer|no-match|in-doubt"} > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Nothing has left a {{ $labels.kind }} point on {{ $labels.engine }} for {{ $value | humanizeDuration }}: {{ $labels.cause }}"

      # A queue that is read only now and then needs a longer time, or a rule of its own on busway_point_waiting_seconds.
      - alert: BuswayMessagesNotConsumed
        expr: busway_waiting_seconds{cause=~"no-consumer|no-match"} > 1800
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Nobody has taken from a {{ $labels.kind }} point on {{ $labels.engine }} for {{ $value | humanizeDuration }}: {{ $labels.cause }}"

      - alert: BuswayMessagesInDoubt
        expr: busway_in_doubt_messages > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} messages on {{ $labels.engine }} are in doubt, and wait for an operator"

      - alert: BuswayPointFull
        expr: busway_full_points > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} point on {{ $labels.engine }} is full, so its producers are held back"

      - alert: BuswayExceptionMessages
        expr: busway_point_depth{kind="queue", destination=~"_SYSTEM[.]Exception[.].*"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages have failed: busway messages list {{ $labels.point }}"

      - alert: BuswayLinkDown
        expr: busway_links{state="retrying"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.engine }} cannot connect {{ $value }} of its links"

      - alert: BuswayClockSkew
        expr: abs(busway_engine_clock_offset_seconds) > 5 or abs(busway_link_clock_offset_seconds) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clocks of {{ $labels.engine }} and {{ $labels.other_engine }}{{ $labels.foreign_bus }} differ by {{ $value | humanizeDuration }}"

      - alert: BuswayDiskLow
        expr: busway_engine_disk_low == 1
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.engine }} is nearly full, so producers are held back"

      - alert: BuswayDiskFilling
        expr: predict_linear(busway_engine_disk_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "At this rate the disk of {{ $labels.engine }} is full within 4 hours"

      - alert: BuswayCertificateExpiring
        expr: (busway_certificate_expiry_time_seconds > 0) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.engine }} runs out in {{ $value | humanizeDuration }}"
