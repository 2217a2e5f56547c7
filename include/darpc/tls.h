// TLS encrypts tcp connections, of darpc's protocol and of gRPC alike. A side that has these
// options never makes or accepts a plain tcp connection. It uses rdma and shm, which are not
// encrypted, only if its address or its `transports` option names them.
//
// The files are in PEM format. A new connection reads them again if they have changed, so new
// certificates need no restart. If they cannot be read then, the earlier ones stay in use.
#pragma once

#include <string>

namespace darpc {

struct ServerTls {
  // The first holds the server's certificate, followed by any intermediate certificates. The second
  // holds its private key, without a passphrase. Both are required, and they may be the same file.
  std::string certificate_file = {};
  std::string private_key_file = {};

  // If this is set, the server asks each client for a certificate, and refuses any that these
  // authorities have not issued. `Peer::certificate` then tells who the client is.
  std::string client_ca_file = {};

  // If true, a client may also connect without a certificate.
  bool client_certificate_optional = false;
};

struct ClientTls {
  // These authorities are trusted to issue the server's certificate. If it is empty, the system's
  // authorities are trusted.
  std::string ca_file = {};

  // The client shows this certificate to a server that asks for one. Set both or neither.
  std::string certificate_file = {};
  std::string private_key_file = {};

  // The server's certificate must be for this name or IP address. If it is empty, the host of the
  // channel's address is used.
  std::string server_name = {};

  // If false, any certificate is accepted, so anybody on the path can pose as the server.
  bool verify_server = true;
};

}  // namespace darpc
