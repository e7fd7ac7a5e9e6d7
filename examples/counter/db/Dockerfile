# A stand-in for a database: each table is a file under /data, and each statement a request.
FROM busybox:1.37
COPY cgi-bin /srv/cgi-bin
CMD ["httpd", "-f", "-p", "5000", "-h", "/srv"]
