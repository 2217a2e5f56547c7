#include <iostream>

#include "darpc/prometheus.h"
#include "prometheus/text_serializer.h"

int main() {
  const darpc::Server server = darpc::Server::Start("shm://127.0.0.1:0", {}).value();
  std::cout << darpc::PrometheusExporter::Start("127.0.0.1:0", server).value().url() << '\n'
            << prometheus::TextSerializer().Serialize(darpc::PrometheusCollector(server).Collect());
}
