FROM busybox:1.37
ARG PAGE="Hello from a preview"
RUN mkdir /www && echo "$PAGE" > /www/index.html
CMD ["httpd", "-f", "-p", "8080", "-h", "/www"]
