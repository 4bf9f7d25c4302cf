# Figures for each socket and host. A socket that lacked a channel or a cache at any scrape of the window
# gets no figure, since the sum of the rest would pass for the whole.
groups:
  - name: uncored-recording
    rules:
      - record: instance_socket:uncored_dram_bytes:rate5m
        expr: |
          sum by (job, instance, socket) (rate(uncored_dram_bytes_total[5m]))
          and on (job, instance, socket) min_over_time(uncored_metric_complete{metric="dram_bandwidth"}[5m]) == 1

      - record: instance_socket:uncored_dram_read_bytes:rate5m
        expr: |
          sum by (job, instance, socket) (rate(uncored_dram_read_bytes_total[5m]))
          and on (job, instance, socket) min_over_time(uncored_metric_complete{metric="dram_read_bandwidth"}[5m]) == 1

      - record: instance_socket:uncored_dram_write_bytes:rate5m
        expr: |
          sum by (job, instance, socket) (rate(uncored_dram_write_bytes_total[5m]))
          and on (job, instance, socket) min_over_time(uncored_metric_complete{metric="dram_write_bandwidth"}[5m]) == 1

      - record: instance_socket:uncored_link_transmit_bytes:rate5m
        expr: |
          sum by (job, instance, socket) (rate(uncored_link_transmit_bytes_total[5m]))
          and on (job, instance, socket) min_over_time(uncored_metric_complete{metric="link_transmit_bandwidth"}[5m]) == 1

      - record: instance:uncored_dram_bytes:rate5m
        expr: |
          sum by (job, instance) (instance_socket:uncored_dram_bytes:rate5m)
          unless on (job, instance) min_over_time(uncored_metric_complete{metric="dram_bandwidth"}[5m]) == 0

      - record: instance_socket:uncored_dram_utilization:ratio_rate5m
        expr: |
          sum by (job, instance, socket) (rate(uncored_dram_busy_clocks_total[5m]))
          / (sum by (job, instance, socket) (rate(uncored_dram_clocks_total[5m])) > 0)
          and on (job, instance, socket) min_over_time(uncored_metric_complete{metric="dram_utilization"}[5m]) == 1

      - record: instance_socket:uncored_dram_remote_share:ratio_rate5m
        expr: |
          sum by (job, instance, socket) (rate(uncored_dram_remote_bytes_total[5m]))
          / (sum by (job, instance, socket) (rate(uncored_dram_fabric_bytes_total[5m])) > 0)
          and on (job, instance, socket) min_over_time(uncored_metric_complete{metric="dram_remote_share"}[5m]) == 1

      - record: instance_socket:uncored_l3_miss:ratio_rate5m
        expr: |
          sum by (job, instance, socket) (rate(uncored_l3_misses_total[5m]))
          / (sum by (job, instance, socket) (rate(uncored_l3_accesses_total[5m])) > 0)
          and on (job, instance, socket) min_over_time(uncored_metric_complete{metric="l3_miss_ratio"}[5m]) == 1

      - record: instance_socket:uncored_l3_miss_latency_seconds:ratio_rate5m
        expr: |
          sum by (job, instance, socket) (rate(uncored_l3_miss_latency_seconds_total[5m]))
          / (sum by (job, instance, socket) (rate(uncored_l3_miss_latency_requests_total[5m])) > 0)
          and on (job, instance, socket) min_over_time(uncored_metric_complete{metric="l3_miss_latency"}[5m]) == 1

      # The busiest channel over the mean. A channel with no traffic at all has no memory fitted.
      - record: instance_socket:uncored_dram_imbalance:ratio_rate5m
        expr: |
          max by (job, instance, socket) (rate(uncored_dram_bytes_total{channel!=""}[5m]))
          / avg by (job, instance, socket) (rate(uncored_dram_bytes_total{channel!=""}[5m]) > 0)
          and on (job, instance, socket) min_over_time(uncored_metric_complete{metric="dram_bandwidth"}[5m]) == 1
